package target

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/history"
)

// HTTPConfig says how to use a ring's HTTP door.
type HTTPConfig struct {
	// URL is the door's, without /v1. A password in it is the client key.
	URL string
	// ClientKey is for a URL without a password.
	ClientKey string
	// Callers is how many connections to keep.
	Callers int
	// Timeout is how long the door itself tries a call.
	Timeout time.Duration
}

type httpDoor struct {
	client    *http.Client
	base      string
	clientKey string
}

// HTTP connects to a ring's HTTP door.
func HTTP(ctx context.Context, cfg HTTPConfig) (Store, Info, error) {
	u, err := url.Parse(cfg.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery+u.Fragment != "" {
		// Saying what it was might repeat a password.
		return nil, Info{}, fmt.Errorf("%w: --http wants a URL such as http://127.0.0.1:7600", dht.ErrInvalid)
	}
	if password, ok := u.User.Password(); ok {
		cfg.ClientKey = password
	}
	u.User = nil
	d := &httpDoor{base: strings.TrimSuffix(u.String(), "/"), clientKey: cfg.ClientKey, client: &http.Client{
		// This transport sends a write again only if none of it had left.
		Transport: &http.Transport{
			DialContext:         (&net.Dialer{Timeout: cfg.Timeout}).DialContext,
			MaxIdleConnsPerHost: cfg.Callers, DisableCompression: true,
		},
		Timeout:       cfg.Timeout + cfg.Timeout/4, // the door gets the time to say that it ran out
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	info, err := d.describe(ctx)
	if err != nil {
		d.client.CloseIdleConnections()
		return nil, Info{}, err
	}
	return d, info, nil
}

func (d *httpDoor) describe(ctx context.Context) (Info, error) {
	var ring struct {
		Nodes    []struct{} `json:"nodes"`
		Replicas int        `json:"replicas"`
		Durable  bool       `json:"durable"`
	}
	item, err := d.do(ctx, http.MethodGet, d.base+"/v1/ring", nil, nil)
	if err != nil && err != dht.ErrNotFound {
		return Info{}, err
	}
	if json.Unmarshal(item.Value, &ring) != nil || len(ring.Nodes) == 0 {
		return Info{}, fmt.Errorf("%w: %s is not the HTTP door of a ring", dht.ErrInvalid, d.base)
	}
	return ringInfo("http", len(ring.Nodes), ring.Replicas, ring.Durable), nil
}

func (d *httpDoor) url(key string) string { return d.base + "/v1/keys/" + url.PathEscape(key) }

// Get implements Store.
func (d *httpDoor) Get(ctx context.Context, key string) (dht.Item, error) {
	return d.do(ctx, http.MethodGet, d.url(key), nil, nil)
}

// Put implements Store.
func (d *httpDoor) Put(ctx context.Context, key string, value []byte, _ ...dht.Option) (uint64, error) {
	item, err := d.do(ctx, http.MethodPut, d.url(key), nil, value)
	return item.Version, err
}

// Incr implements Counter.
func (d *httpDoor) Incr(ctx context.Context, key string, n int64, _ ...dht.Option) (int64, error) {
	item, err := d.do(ctx, http.MethodPost, d.url(key)+"?incr="+strconv.FormatInt(n, 10), nil, nil)
	if err != nil {
		return 0, err
	}
	sum, err := strconv.ParseInt(string(bytes.TrimSpace(item.Value)), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%w: the sum is %.40q", dht.ErrUnknownOutcome, item.Value)
	}
	return sum, nil
}

// Call implements history.Store.
func (d *httpDoor) Call(ctx context.Context, req history.Request) (dht.Item, error) {
	target, header := d.url(req.Key), http.Header{}
	if req.Lifetime != 0 {
		target += "?ttl=" + url.QueryEscape(req.Lifetime.String())
	}
	switch req.Condition {
	case history.IfAbsent:
		header.Set("If-None-Match", "*")
	case history.IfPresent:
		header.Set("If-Match", "*")
	case history.IfVersion:
		header.Set("If-Match", fmt.Sprintf(`"%d"`, req.Expect))
	}
	switch req.Kind {
	case history.Put:
		return d.do(ctx, http.MethodPut, target, header, req.Data)
	case history.Delete:
		return d.do(ctx, http.MethodDelete, target, header, nil)
	case history.Incr:
		sum, err := d.Incr(ctx, req.Key, 1)
		return dht.Item{Value: strconv.AppendInt(nil, sum, 10)}, err
	}
	return d.Get(ctx, req.Key)
}

// ComparesValues implements history.Store.
func (*httpDoor) ComparesValues() bool { return false }

// Close implements Store.
func (d *httpDoor) Close() error {
	d.client.CloseIdleConnections()
	return nil
}

// do returns the body of the reply, and the version in its ETag.
func (d *httpDoor) do(ctx context.Context, method, target string, header http.Header, body []byte) (dht.Item, error) {
	reply, err := d.open(ctx, method, target, header, body)
	if err != nil {
		return dht.Item{}, err
	}
	value, err := readBody(reply)
	if err != nil {
		return dht.Item{}, noReply(err, method != http.MethodGet)
	}
	version, _ := strconv.ParseUint(strings.Trim(reply.Header.Get("ETag"), `"`), 10, 64) // zero without one
	return dht.Item{Value: value, Version: version}, nil
}

// open returns a reply that reports success, whose body must be closed.
func (d *httpDoor) open(ctx context.Context, method, target string, header http.Header, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", dht.ErrInvalid, err)
	}
	if header != nil {
		req.Header = header
	}
	if d.clientKey != "" {
		req.Header.Set("Authorization", "Bearer "+d.clientKey)
	}
	reply, err := d.client.Do(req)
	if err != nil {
		return nil, noReply(err, method != http.MethodGet)
	}
	if reply.StatusCode/100 != 2 {
		reason, _ := readBody(reply) // the status says enough
		return nil, statusError(reply.StatusCode, reason, method != http.MethodGet)
	}
	return reply, nil
}

func readBody(reply *http.Response) ([]byte, error) {
	var body bytes.Buffer
	body.Grow(int(min(max(reply.ContentLength, 0), dht.MaxValueSize)) + bytes.MinRead)
	_, err := body.ReadFrom(io.LimitReader(reply.Body, dht.MaxValueSize+1))
	return body.Bytes(), errors.Join(err, reply.Body.Close())
}

func statusError(status int, body []byte, writes bool) error {
	cause := dht.ErrInvalid
	switch {
	case status == http.StatusNotFound:
		return dht.ErrNotFound
	case status == http.StatusPreconditionFailed:
		return dht.ErrConflict
	case status == http.StatusInsufficientStorage:
		cause = dht.ErrFull
	case status == http.StatusServiceUnavailable, status >= 500 && !writes:
		cause = dht.ErrUnavailable
	case status >= 500:
		cause = dht.ErrUnknownOutcome
	}
	return fmt.Errorf("%w: HTTP status %d: %.200q", cause, status, bytes.TrimSpace(body))
}
