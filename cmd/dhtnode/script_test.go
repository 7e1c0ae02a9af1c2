//go:build unix

package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// patience bounds every wait for a condition.
const patience = 30 * time.Second

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"dhtnode": main}) }

// TestScripts runs testdata/*.txtar. $A to $D are free loopback addresses, and these commands are added:
//
//	exits STATUS ARGS...    run dhtnode, and check its exit status
//	start NAME ARGS...      run dhtnode in the background, with its output in NAME.out and NAME.log
//	logged NAME PATTERN     wait until NAME.log matches
//	printed NAME PATTERN    wait until NAME.out matches
//	signal NAME SIGNAL      send TERM, INT, KILL or STOP
//	ended NAME STATUS       wait until it exits with this status, or -1 for a signal
//	eventually ARGS...      run dhtnode until it succeeds
//	capture VARIABLE        set a variable to the last output
//	commandline NAME        print its command line as the process list has it
//	fill FILE SIZE          write a file of random bytes
func TestScripts(t *testing.T) {
	var ports portPool
	ports.last.Store(20000 + rand.Int32N(10000))
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1")
			env.Values[processes{}] = map[string]*process{}
			for _, name := range []string{"A", "B", "C", "D"} {
				port, err := ports.take()
				if err != nil {
					return err
				}
				env.Setenv(name, "127.0.0.1:"+port)
				env.Setenv(name+"_PORT", port)
			}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": withArguments(exits), "start": withArguments(start), "logged": withArguments(matches(".log")), "printed": withArguments(matches(".out")),
			"signal": withArguments(send),
			"ended":  withArguments(ended), "eventually": withArguments(eventually), "capture": withArguments(capture), "fill": withArguments(fill),
			"commandline": withArguments(commandLine),
		},
	})
}

// A portPool hands out free ports from below the range that the system gives to clients, so that
// none is taken between the test's choice and the node's start.
type portPool struct{ last atomic.Int32 }

func (p *portPool) take() (string, error) {
	for range 100 {
		port := strconv.Itoa(int(p.last.Add(1)))
		if conn, err := net.ListenPacket("udp", "127.0.0.1:"+port); err == nil {
			return port, conn.Close()
		}
	}
	return "", errors.New("found no free port")
}

func withArguments(do func(ts *testscript.TestScript, first string, rest []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) == 0 {
			ts.Fatalf("this command takes arguments, and no !")
		}
		do(ts, args[0], args[1:])
	}
}

func checkStatus(ts *testscript.TestScript, err error, want string) {
	got := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != want {
		ts.Fatalf("exit status %d, want %s", got, want)
	}
}

func await(ts *testscript.TestScript, what string, holds func() bool) {
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting for %s", what)
		}
	}
}

func exits(ts *testscript.TestScript, status string, args []string) {
	checkStatus(ts, ts.Exec("dhtnode", args...), status)
}

func eventually(ts *testscript.TestScript, name string, args []string) {
	await(ts, name, func() bool { return ts.Exec("dhtnode", append([]string{name}, args...)...) == nil })
}

func capture(ts *testscript.TestScript, variable string, _ []string) {
	ts.Setenv(variable, strings.TrimSpace(ts.ReadFile("stdout")))
}

func fill(ts *testscript.TestScript, file string, args []string) {
	size, err := strconv.Atoi(args[0])
	ts.Check(err)
	data := make([]byte, size)
	_, err = rand.NewChaCha8([32]byte{}).Read(data)
	ts.Check(errors.Join(err, os.WriteFile(ts.MkAbs(file), data, 0o600)))
}

// processes is the key to a script's background processes, by name.
type processes struct{}

type process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error // set once done is closed
}

func processesOf(ts *testscript.TestScript) map[string]*process {
	return ts.Value(processes{}).(map[string]*process)
}

// start passes on none of the script's DHT_ variables, but takes leading NAME=VALUE arguments.
func start(ts *testscript.TestScript, name string, args []string) {
	env := []string{"GORACE=" + ts.Getenv("GORACE"), "PATH=" + ts.Getenv("PATH")}
	for len(args) > 0 && strings.HasPrefix(args[0], "DHT_") {
		env, args = append(env, args[0]), args[1:]
	}
	stdout, err := os.Create(ts.MkAbs(name + ".out"))
	ts.Check(err)
	stderr, err := os.Create(ts.MkAbs(name + ".log"))
	ts.Check(err)
	p := &process{cmd: exec.Command("dhtnode", args...), done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = ts.MkAbs("."), env, stdout, stderr
	ts.Check(errors.Join(p.cmd.Start(), stdout.Close(), stderr.Close()))
	go func() {
		p.err = p.cmd.Wait()
		close(p.done)
	}()
	processesOf(ts)[name] = p
	ts.Defer(func() {
		_ = p.cmd.Process.Kill() // it may have ended
		<-p.done
		if log, _ := os.ReadFile(stderr.Name()); bytes.Contains(log, []byte("DATA RACE")) {
			panic(fmt.Sprintf("%s had a data race:\n%s", name, log))
		}
	})
}

func commandLine(ts *testscript.TestScript, name string, _ []string) {
	pid := strconv.Itoa(processesOf(ts)[name].cmd.Process.Pid)
	if line, err := os.ReadFile("/proc/" + pid + "/cmdline"); err == nil {
		fmt.Fprintln(ts.Stdout(), strings.ReplaceAll(string(line), "\x00", " "))
	} else {
		ts.Check(ts.Exec("ps", "-ww", "-o", "args=", "-p", pid))
	}
}

// matches waits for a pattern in one of a process's files.
func matches(suffix string) func(*testscript.TestScript, string, []string) {
	return func(ts *testscript.TestScript, name string, args []string) {
		pattern, err := regexp.Compile("(?m)" + args[0])
		ts.Check(err)
		await(ts, "the line in "+name+suffix, func() bool { return pattern.MatchString(ts.ReadFile(name + suffix)) })
	}
}

func send(ts *testscript.TestScript, name string, args []string) {
	signals := map[string]os.Signal{"TERM": syscall.SIGTERM, "INT": syscall.SIGINT, "KILL": syscall.SIGKILL, "STOP": syscall.SIGSTOP}
	ts.Check(processesOf(ts)[name].cmd.Process.Signal(signals[args[0]]))
}

func ended(ts *testscript.TestScript, name string, args []string) {
	p := processesOf(ts)[name]
	select {
	case <-p.done:
	case <-time.After(patience):
		ts.Fatalf("%s is still running:\n%s", name, ts.ReadFile(name+".log"))
	}
	ts.Logf("%s", ts.ReadFile(name+".log"))
	checkStatus(ts, p.err, args[0])
}
