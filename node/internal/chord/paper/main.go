// Command paper repeats the experiments of the Chord paper on the routing core, in simulation.
// It prints Markdown tables and draws SVG plots. Run it as scripts/chord-paper.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
)

// An experiment prints its table and returns its plot, if it has one.
type experiment struct {
	name string
	run  func(seed uint64) (*plot, error)
}

func main() {
	log.SetFlags(0)
	debug.SetGCPercent(200) // the large rings are mostly live data, which is slow to scan
	experiments := []experiment{{"size", size}, {"failures", failures}, {"churn", churn}, {"cost", cost}}
	seed := flag.Uint64("seed", 1, "the `number` that all chance derives from")
	dir := flag.String("plots", "docs/img", "the `directory` to write plots to")
	flag.Usage = func() {
		log.Print("usage: chord-paper [flags] [size] [failures] [churn] [cost]")
		flag.PrintDefaults()
	}
	flag.Parse()
	for _, name := range flag.Args() {
		if !slices.ContainsFunc(experiments, func(e experiment) bool { return e.name == name }) {
			log.Printf("there is no experiment %q", name)
			flag.Usage()
			os.Exit(2)
		}
	}
	for _, e := range experiments {
		if flag.NArg() > 0 && !slices.Contains(flag.Args(), e.name) {
			continue
		}
		p, err := e.run(*seed)
		if err == nil && p != nil {
			err = p.save(filepath.Join(*dir, "chord-"+e.name+".svg"))
		}
		if err != nil {
			log.Fatalf("%s: %v", e.name, err)
		}
	}
}

func heading(title string, columns ...string) {
	fmt.Printf("\n%s\n\n| %s |\n|%s\n", title, strings.Join(columns, " | "), strings.Repeat("--:|", len(columns)))
}
