package main

import (
	"os"
	"strings"
	"testing"
)

func TestEveryCommandAndFlagIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, command := range newParser(new(access), nil).Model.Children {
		if !command.Hidden && !strings.Contains(command.Detail, "dhtnode "+command.Name) {
			t.Errorf("the help of %s has no example", command.Name)
		}
		for _, flag := range command.Flags {
			if !flag.Hidden && !strings.Contains(string(page), "--"+flag.Name) {
				t.Errorf("docs/cli.md lacks --%s of %s", flag.Name, command.Name)
			}
		}
	}
}
