package proxy_test

import (
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ringlet-dht/ringlet/node/proxy"
)

func TestUnhealthyBackendIsSkippedUntilItRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := onPipes(t)
		var health atomic.Int64 // a status, or zero for silence
		health.Store(200)
		s.backend("a", func(w http.ResponseWriter, r *http.Request) {
			if status := int(health.Load()); r.RequestURI == "/healthz?deep" && status == 0 {
				<-r.Context().Done()
			} else if r.RequestURI == "/healthz?deep" {
				w.Header().Set("Location", "http://other/")
				w.WriteHeader(status)
			}
		})
		b := s.backend("b", nil)
		s.proxy("proxy", inOrder("http://a", "", "http://b"), proxy.Config{Health: "/healthz?deep"})
		time.Sleep(time.Second / 2) // between checks
		for _, step := range []struct {
			status int64
			lasts  time.Duration
			want   string
		}{
			{500, time.Second, "a"}, {200, time.Second, "a"}, {500, time.Second, "a"}, // never twice in a row
			{500, time.Second, "b"}, {200, time.Second, "b"}, {200, time.Second, "a"},
			{404, 2 * time.Second, "b"}, {302, 2 * time.Second, "a"}, {0, 6 * time.Second, "b"},
		} {
			health.Store(step.status)
			time.Sleep(step.lasts)
			if got := s.routes("proxy", 1)[0]; got != step.want {
				t.Fatalf("after %v the key is at %s", step, got)
			}
		}
		expect(t, "followed a redirect", s.hasDialled("other"), false)
		_ = b.Close()
		time.Sleep(2 * time.Second)
		expect(t, "with none", s.do("GET", "http://proxy/x", nil), answer{503, "", "no backend passes its health check\n"})
	})
}

func TestWithoutAHealthPathOnlyServerErrorsCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := onPipes(t)
		for name, status := range map[string]int{"a": 500, "b": 404} {
			s.serve(&http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })}, s.listen(name))
		}
		s.proxy("proxy", inOrder("http://a", "http://b"), proxy.Config{})
		expect(t, "the very first request", s.do("GET", "http://proxy/x", nil).status, 404)
	})
}

func TestUnusableAnnouncementsArePassedOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, source := onPipes(t), inOrder("ftp://a", "http://127.0.0.1:81", "http://localhost:81", "http://127.0.0.2:81")
		source.ring.Nodes[3].Addr = "192.0.2.200:7401" // on the proxy's machine
		for _, name := range []string{"a", "127.0.0.1", "localhost", "127.0.0.2"} {
			s.backend(name, nil)
		}
		s.proxy("proxy", source, proxy.Config{})
		expect(t, "backend", s.routes("proxy", 1)[0], "127.0.0.2")
		expect(t, "dialled another", s.hasDialled("a") || s.hasDialled("127.0.0.1") || s.hasDialled("localhost"), false)
	})
}

func TestTableOutlastsTroubleOnTheRing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, source := onPipes(t), inOrder("http://a", "http://b", "")
		s.backend("a", nil)
		s.backend("b", nil)
		s.proxy("proxy", source, proxy.Config{})
		after := func(what string, d time.Duration, want string, change func()) {
			t.Helper()
			source.change(change)
			time.Sleep(d)
			expect(t, what, s.do("GET", "http://proxy/x", nil).backend, want)
		}
		all := source.ring.Nodes
		after("idle", time.Minute-time.Millisecond, "a", func() {})
		source.change(func() { expect(t, "surveys in an idle minute", source.surveys, 12) })
		after("no survey", time.Minute, "a", func() { source.err = errors.New("unavailable") })
		after("a short absence", 2*time.Second, "a", func() { source.err, source.ring.Settled, source.ring.Nodes = nil, false, all[1:] })
		after("a long one", 3*time.Second, "b", func() {})
		after("cut off from all", time.Minute, "b", func() { source.ring.Nodes = all[2:] })
		after("settled without them", 2*time.Second, "", func() { source.ring.Settled = true })
	})
}
