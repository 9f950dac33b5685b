package course

import "strings"

// RubricFile is where a stencil keeps its Rubric, as JSON.
const RubricFile = "rubric.json"

// NotWritten begins the error of a function that a student has yet to write.
const NotWritten = "not written yet: "

// A Rubric says what each test of a stencil is worth.
type Rubric []Part

// A Part is the tests that one section of the handout turns green.
type Part struct {
	Title string `json:"title"`
	Tests []Test `json:"tests"`
	// Requires is how many of the first parts must have full marks before this one is run.
	Requires int `json:"requires,omitempty"`
}

// Points returns the part's full marks.
func (p Part) Points() (points int) {
	for _, test := range p.Tests {
		points += test.Points
	}
	return points
}

// A Test earns all of its points or none.
type Test struct {
	Package string `json:"package"`
	Name    string `json:"name"` // as in test_join_leave, or TestJoinLeave
	Points  int    `json:"points"`
	// TimeFactor multiplies the time limit, for a test that needs longer than the others.
	TimeFactor int `json:"time_factor,omitempty"`
}

// Function returns the name of the test's Go function.
func (t Test) Function() string {
	if strings.HasPrefix(t.Name, "test_") {
		return Function(t.Name)
	}
	return t.Name
}

// Tests returns the tests of every part.
func (r Rubric) Tests() (tests []Test) {
	for _, part := range r {
		tests = append(tests, part.Tests...)
	}
	return tests
}

// Find returns a test by either of its names.
func (r Rubric) Find(name string) (Test, bool) {
	for _, test := range r.Tests() {
		if test.Name == name || test.Function() == name {
			return test, true
		}
	}
	return Test{}, false
}

// Points returns full marks.
func (r Rubric) Points() (points int) {
	for _, part := range r {
		points += part.Points()
	}
	return points
}

// Results are the marks of one run, in the form of Gradescope's results.json.
type Results struct {
	Score  int    `json:"score"`
	Output string `json:"output,omitempty"`
	Tests  []Mark `json:"tests"`
}

// A Mark is what one test earned.
type Mark struct {
	Name     string `json:"name"`
	Number   string `json:"number"` // PART.TEST, by which Gradescope sorts
	Score    int    `json:"score"`
	MaxScore int    `json:"max_score"`
	Output   string `json:"output,omitempty"`
}
