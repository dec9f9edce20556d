package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// A suite is some of one package's tests.
type suite struct {
	dir, tags string
	args      []string
	files     string // a pattern for the only ones whose mutants are worth its time; "" is all

	binary  string
	seconds int // of CPU, after which a mutant counts as looping
}

// targets gives each package's suites, the quickest first.
var targets = []struct {
	dir    string
	suites []*suite
}{
	{"heap", []*suite{
		{dir: "heap", tags: "invariants", args: []string{"-test.run=Fuzz"}},
		{dir: "heap", tags: "invariants"},
		{dir: "heap"},
	}},
	{"internal/machine", queueSuites},
	{"internal/order", append([]*suite{{dir: "internal/order", tags: "invariants"}}, queueSuites...)},
	{"internal/limit", append([]*suite{{dir: "internal/limit"}}, queueSuites...)},
	{"internal/pace", append([]*suite{{dir: "internal/pace"}}, queueSuites...)},
}

var queueSuites = []*suite{
	{dir: "internal/machine"},
	{dir: "fuzz", tags: "invariants", args: []string{"-test.run=Random", "-scripts=48", "-shrink=false"}},
	{dir: "fuzz", tags: "invariants", args: []string{"-test.run=Stories|Overdue"}},
	{dir: "fuzz", tags: "invariants", args: []string{"-test.run=Random", "-seed=48", "-scripts=400", "-shrink=false"}},
	{dir: "queue", args: []string{"-test.skip=MemoryFollows|PanicInAny|InBursts|NoMemory", "-vigils=32"}},
	{dir: "fuzz", args: []string{"-test.run=Lapsed|Urgent|WholeLevel|TheTicks"}, files: `alarm|handout|turn|timer`},
	{dir: "fuzz", args: []string{"-test.run=MemoryOfMeasured|MeasuredKeysThatWait"}, files: `compact|effects|handout|record`},
	{dir: "queue", args: []string{"-test.run=NoMemory"}, files: `compact|group|order|pace`},
	{dir: "queue", args: []string{"-test.run=MemoryFollows"}, files: `compact|order`},
}

// spared are the tests, the self-checks, and warm.go, which only prefetches.
var spared = regexp.MustCompile(`(_test|/check|/invariants|/warm)\.go$`)

func main() {
	only := flag.String("only", "", "try only the mutants that this regular expression finds, as they are printed")
	flag.Parse()
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *only)
	stop()
	if err != nil {
		log.Fatal("mutate: ", err)
	}
}

func run(ctx context.Context, only string) error {
	wanted, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	tmp, err := os.MkdirTemp("", "mutate")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tmp)
	if err := errors.Join(copyTree(tmp), os.Chdir(tmp)); err != nil {
		return fmt.Errorf("run it in the module's root: %w", err)
	}
	var killed, viable, last int
	for _, target := range targets {
		all, err := plant(ctx, target.dir, wanted, &last)
		if err != nil {
			return err
		}
		n := len(all)
		mutants := slices.DeleteFunc(all, func(m *mutant) bool { return m.broken })
		if len(mutants) == 0 {
			continue
		}
		dead, err := judge(ctx, mutants, target.suites)
		if err != nil {
			return err
		}
		fmt.Printf("%s: killed %d of %d; %d more did not compile\n", target.dir, dead, len(mutants), n-len(mutants))
		killed, viable = killed+dead, viable+len(mutants)
	}
	if viable == 0 {
		return fmt.Errorf("no mutant matches %q", only)
	}
	fmt.Printf("killed %d of %d viable mutants: %.1f%%\n", killed, viable, 100*float64(killed)/float64(viable))
	if 10*killed < 9*viable {
		return errors.New("that is under 90%")
	}
	return nil
}

func copyTree(to string) (err error) {
	for _, name := range []string{"go.mod", "go.sum"} {
		data, readErr := os.ReadFile(name)
		err = errors.Join(err, readErr, os.WriteFile(filepath.Join(to, name), data, 0o600))
	}
	for _, dir := range []string{"fuzz", "heap", "internal", "queue", "ratelimit", "workqueue"} {
		err = errors.Join(err, os.CopyFS(filepath.Join(to, dir), os.DirFS(dir)))
	}
	return err
}

func goTool(ctx context.Context, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "nice", append([]string{"go"}, args...)...)
	cmd.Env = append(os.Environ(), "GOWORK=off")
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("go %v: %w\n%s", args, err, out)
	}
	return out, err
}

var errorInMutant = regexp.MustCompile(`(?m)^\S*mutant-(\d+):`)

// plant rewrites the package in dir with its wanted mutants, and takes out again
// those that do not compile.
func plant(ctx context.Context, dir string, wanted *regexp.Regexp, last *int) (mutants []*mutant, err error) {
	paths, _ := filepath.Glob(dir + "/*.go")
	var files []*file
	for _, path := range slices.DeleteFunc(paths, spared.MatchString) {
		src, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		f, err := parse(path, src, last)
		if err != nil {
			return nil, err
		}
		for i := range f.functions {
			fn := &f.functions[i]
			fn.mutants = slices.DeleteFunc(fn.mutants, func(m *mutant) bool { return !wanted.MatchString(m.name) })
			mutants = append(mutants, fn.mutants...)
		}
		files = append(files, f)
	}
	err = os.WriteFile(dir+"/selector.go", fmt.Appendf(nil, selector, filepath.Base(dir)), 0o600)
	for {
		for _, f := range files {
			err = errors.Join(err, os.WriteFile(f.path, f.render(), 0o600))
		}
		if err != nil {
			return nil, err
		}
		out, err := goTool(ctx, "build", "-gcflags=-e", "./"+dir)
		blamed := errorInMutant.FindAllSubmatch(out, -1)
		if err == nil || len(blamed) == 0 {
			return mutants, err
		}
		for _, m := range mutants {
			m.broken = m.broken || slices.ContainsFunc(blamed, func(b [][]byte) bool { return string(b[1]) == strconv.Itoa(m.id) })
		}
	}
}

// judge prints the mutants that live, and returns how many do not.
func judge(ctx context.Context, mutants []*mutant, suites []*suite) (killed int, err error) {
	for _, s := range suites {
		if err := s.prepare(ctx); err != nil {
			return 0, err
		}
	}
	for _, m := range mutants {
		dies := slices.ContainsFunc(suites, func(s *suite) bool { return s.covers(m) && s.command(ctx, m.id).Run() != nil })
		switch {
		case ctx.Err() != nil:
			return 0, ctx.Err()
		case dies:
			killed++
		default:
			fmt.Println(m.name)
		}
	}
	return killed, nil
}

func (s *suite) covers(m *mutant) bool {
	return regexp.MustCompile(`^\S*(` + s.files + `)\.go:`).MatchString(m.name)
}

// prepare builds the suite, and times it with no mutant.
func (s *suite) prepare(ctx context.Context) error {
	s.binary, s.seconds = "./"+s.tags+".test", 120
	if _, err := goTool(ctx, "test", "-c", "-vet=off", "-tags="+s.tags, "-o", filepath.Join(s.dir, s.binary), "./"+s.dir); err != nil {
		return err
	}
	cmd := s.command(ctx, 0)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("the tests of %s fail with no mutant: %w\n%s", s.dir, err, out)
	}
	took := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	s.seconds = 1 + int(3*took/time.Second)
	log.Printf("%s %s %v takes %v", s.dir, s.tags, s.args, took.Round(10*time.Millisecond))
	return nil
}

// command runs the suite on one mutant. Its limits are of CPU and memory, so that a
// busy machine kills nothing, but for a wide one on time, for a mutant that blocks.
func (s *suite) command(ctx context.Context, id int) *exec.Cmd {
	limits := fmt.Sprintf(`ulimit -t %d; ulimit -v 4000000; exec nice "$@"`, s.seconds)
	args := []string{"-c", limits, "sh", s.binary, "-test.failfast", fmt.Sprintf("-test.timeout=%ds", 5+4*s.seconds)}
	cmd := exec.CommandContext(ctx, "sh", append(args, s.args...)...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "MUTANT="+strconv.Itoa(id), "GOMAXPROCS=1")
	return cmd
}
