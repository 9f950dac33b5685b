package site

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"shardkv/tools/wasm"
)

// A puzzle is a cluster that lacks one rule. The learner is to make it give a wrong answer.
type puzzle struct {
	Name      string   `json:"name"`
	Title     string   `json:"title"`
	Situation string   `json:"situation"`
	Goal      string   `json:"goal"`
	Hints     []string `json:"hints"`
	Rule      string   `json:"rule"`  // why the real cluster survives
	Setup     []string `json:"setup"` // actions before the learner's
	Flaw      flaw     `json:"flaw"`
}

// puzzles is filled by ext_puzzles.go. A stencil lacks that file, since it gives away the answers.
var puzzles []puzzle

// A flaw takes the place of some statements of the product. It is made in a
// copy of the file, which only the lab's build sees, through the go command's -overlay.
type flaw struct {
	File    string `json:"file"`
	Method  string `json:"method"`  // as in "state.read"
	Correct string `json:"correct"` // its first occurrence in that method
	Flawed  string `json:"flawed"`
}

// One build has all the flaws, and the page chooses one through the environment.
const chooser = `package %s

import "os"

func isPuzzle(name string) bool { return os.Getenv("PUZZLE") == name }
`

// flawedSources returns the text of each file that the overlay replaces or adds.
func flawedSources(root string) (map[string]string, error) {
	sources := map[string]string{}
	for _, p := range puzzles {
		f := p.Flaw
		sources[path.Dir(f.File)+"/puzzle.go"] = fmt.Sprintf(chooser, path.Base(path.Dir(f.File)))
		if sources[f.File] == "" {
			text, err := os.ReadFile(filepath.Join(root, f.File))
			if err != nil {
				return nil, err
			}
			sources[f.File] = string(text)
		}
		heading := strings.Replace(f.Method, ".", ") ", 1) + "("
		before, function, _ := strings.Cut(sources[f.File], heading)
		body, _, _ := strings.Cut(function, "\n}\n")
		if !strings.Contains(body, f.Correct) {
			return nil, fmt.Errorf("the puzzle %q no longer applies: %s in %s lacks %q; update tools/lab/site/ext_puzzles.go", p.Name, f.Method, f.File, f.Correct)
		}
		choice := fmt.Sprintf("if isPuzzle(%q) {\n%s\n} else {\n%s\n}", p.Name, f.Flawed, f.Correct)
		sources[f.File] = before + heading + strings.Replace(function, f.Correct, choice, 1)
	}
	return sources, nil
}

// writeOverlay returns the path of the overlay's file, from root.
func writeOverlay(root string) (string, error) {
	sources, err := flawedSources(root)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Join(root, wasm.Scratch), 0o755); err != nil {
		return "", err
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for name, text := range sources {
		overlay.Replace[name] = filepath.Join(wasm.Scratch, strings.ReplaceAll(name, "/", "-")+".flawed")
		if err := os.WriteFile(filepath.Join(root, overlay.Replace[name]), []byte(text), 0o644); err != nil {
			return "", err
		}
	}
	text, err := json.Marshal(overlay)
	if err != nil {
		return "", err
	}
	name := filepath.Join(wasm.Scratch, "overlay.json")
	return name, os.WriteFile(filepath.Join(root, name), text, 0o644)
}
