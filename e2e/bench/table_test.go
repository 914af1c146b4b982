// Package bench_test measures the built program through its real interfaces.
// docs/performance.md gives the method and the figures.
package bench_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// BenchmarkTable prints each figure beside its baseline and its target.
func BenchmarkTable(b *testing.B) {
	printTable(b, "| Work | Figure | Baseline | Result | Target | |",
		part{"small", smallRepository},
		part{"reaction", reaction}, part{"ignored", ignoredEvents}, part{"durable", durableEvents},
		part{"judges", sixJudges}, part{"crowd", hundredRuns}, part{"start", startUp}, part{"idle", idleServer},
		part{"calls", hostCalls}, part{"coder", coderCache}, part{"shared", judgesCache}, part{"prompts", promptSizes}, part{"unchanged", unchangedWork},
		part{"foreign", foreignRepository}, part{"large", largeRepository},
	)
}

// part is a measurement that can be run alone, by its name.
type part struct {
	name    string
	measure func(testing.TB) []row
}

func printTable(b *testing.B, heading string, parts ...part) {
	var rows []row
	for _, p := range parts {
		var measured []row
		if b.Run(p.name, func(b *testing.B) { measured = p.measure(b) }) {
			rows = append(rows, measured...)
		}
	}
	load, _ := os.ReadFile("/proc/loadavg")
	fmt.Printf("\nLoad average: %.15s\n\n%s\n%s|\n", load, heading, strings.Repeat("|---", 6))
	for _, r := range rows {
		fmt.Println(r)
	}
}

// row is a line of the table. Its result is held to its target.
type row struct {
	work, figure, baseline, unit string
	result, target               float64
	atLeast                      bool
}

func (r row) met() bool { return r.result == r.target || r.result > r.target == r.atLeast }

func (r row) String() string {
	bound, word := "at most", "**missed**"
	if r.atLeast {
		bound = "at least"
	}
	if r.met() {
		word = "met"
	}
	return fmt.Sprintf("| %s | %s | %s | %.3g%s | %s %g%[5]s | %[8]s |", r.work, r.figure, r.baseline, r.result, r.unit, bound, r.target, word)
}

func timeRow(work string, figure, baseline time.Duration, target float64) row {
	return row{work: work, figure: rounded(figure), baseline: rounded(baseline), unit: "×", result: float64(figure) / float64(baseline), target: target}
}

func rateRow(work string, events int, figure, baseline time.Duration, target float64) row {
	rate := func(took time.Duration) string { return fmt.Sprintf("%.0f a second", float64(events)/took.Seconds()) }
	return row{work: work, figure: rate(figure), baseline: rate(baseline), unit: "×", result: float64(baseline) / float64(figure), target: target, atLeast: true}
}

func rounded(d time.Duration) string {
	if d.Round(time.Millisecond) >= time.Second {
		return fmt.Sprintf("%.3g s", d.Seconds())
	}
	return fmt.Sprintf("%.3g ms", d.Seconds()*1000)
}

// interleave takes turns between the measurements, so that all meet the same
// load, and returns the median of each.
func interleave(samples int, measurements ...func() time.Duration) (medians []time.Duration) {
	taken := make([][]time.Duration, len(measurements))
	for range samples {
		for i, measure := range measurements {
			taken[i] = append(taken[i], measure())
		}
	}
	for _, times := range taken {
		medians = append(medians, slices.Sorted(slices.Values(times))[samples/2])
	}
	return medians
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

// await looks far more often than rig.Eventually, whose pauses would be measured too.
func await(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for began := time.Now(); !happened(); time.Sleep(max(100*time.Microsecond, time.Since(began)/200)) {
		if time.Since(began) > 5*time.Minute {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
