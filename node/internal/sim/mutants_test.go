package sim

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Each mutant is the shipped code with one safety rule taken out, built through an overlay. The
// simulation must catch every one, and by a safety check rather than by getting stuck.
func TestMutantsAreCaught(t *testing.T) {
	violation := regexp.MustCompile(`at \S+: (I1|I2|I3|lease|history): .*`)
	for _, mutant := range []struct{ name, file, rule, without string }{
		{
			"own-lease check", "custody/takeover.go",
			"t.op.needsLease = !w.Lease.Held()", "t.op.needsLease = false",
		},
		{
			"newcomer last", "custody/move.go",
			"w.installOn(t, old, func() {", "w.installOn(t, t.backups, func() {",
		},
		{
			"read waits for the write", "replica/read.go",
			"r.answerAfter(r.inFlight.latest.at(c.point),", "r.answerAfter(nil,",
		},
		{
			"read checks the lease", "replica/read.go",
			"&w.readers)\n\t\treturn\n\t}\n\tif !r.custody.LeaseHeld() {", "&w.readers)\n\t\treturn\n\t}\n\tif false {",
		},
		{
			"non-holders promise", "custody/claim.go",
			"c.promised, c.through = m.ballot, in\n",
			"if m.purpose == toAdd || w.holds(c) { c.promised, c.through = m.ballot, in }\n",
		},
		{
			"drift margin", "lease/member.go",
			"driftMargin = 10", "driftMargin = 0",
		},
	} {
		t.Run(mutant.name, func(t *testing.T) {
			overlay := writeOverlay(t, filepath.Join("..", mutant.file), mutant.rule, mutant.without)
			test := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-failfast", "-run", "^Test(Story|Seeds$)", ".")
			output, err := test.CombinedOutput()
			caught := violation.Find(output)
			if err == nil || caught == nil {
				t.Fatalf("no violation was found (%v):\n%s", err, output)
			}
			t.Logf("caught %.150s", caught)
		})
	}
}

func writeOverlay(t *testing.T, file, rule, without string) (path string) {
	source, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	if n := strings.Count(string(source), rule); n != 1 {
		t.Fatalf("%s has %q %d times, not once: update the mutant", file, rule, n)
	}
	dir := t.TempDir()
	mutated, path := filepath.Join(dir, "mutated.go"), filepath.Join(dir, "overlay.json")
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {file: mutated}})
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{mutated: strings.Replace(string(source), rule, without, 1), path: string(overlay)} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return path
}
