# shellcheck shell=bash
# What the scripts that measure have in common. They define usage, and then source this.
# shellcheck source=scripts/common.bash
source "$(dirname -- "${BASH_SOURCE[0]}")/common.bash"
export LC_ALL=C TESTNET_PORT=${TESTNET_PORT:-7700}
want_number TESTNET_PORT "$TESTNET_PORT" 55000
other_port=$((TESTNET_PORT + 10)) # the first of another system's

want_valkey() {
	want_programs "install Valkey, as with 'brew install valkey' or 'apt install valkey-server'" valkey-server valkey-cli "$@"
}

# begin makes the directory $work, and sees to it that nothing outlasts the script.
begin() {
	# Nothing in the environment may change what is measured.
	# shellcheck disable=SC2086 # a list of names
	unset GOMAXPROCS ${!DHT_*} ${!ETCD_*}
	cores=$(getconf _NPROCESSORS_ONLN)
	procs_to_try=(1) # as GOMAXPROCS
	((cores == 1)) || procs_to_try+=("$cores")
	work=$(mktemp -d "${TMPDIR:-/tmp}/ringlet-${0##*/}.XXXXXX")
	export TESTNET_DIR=$work/testnet
	trap clean_up EXIT
	trap 'exit 130' INT
	trap 'exit 143' TERM HUP
}

clean_up() {
	trap '' INT TERM HUP
	stop_servers
	rm -rf "$work"
}

# stop_servers ends the rings, and all that the script has running in the background.
stop_servers() {
	local dir
	kill_jobs
	for dir in "$work"/testnet*; do TESTNET_DIR=$dir testnet down; done
}

# eventually WHAT COMMAND...
eventually() {
	local what=$1 deadline=$((SECONDS + 60))
	shift
	until "$@"; do
		((SECONDS <= deadline)) || fail "gave up waiting for $what"
		sleep 0.1
	done
}

# start_ring NODES FLAG...
start_ring() { testnet up "$1" -- "${@:2}" 2>"$work/up" || fail "$(cat "$work/up")"; }

# node_pid I
node_pid() { cut -d' ' -f1 "$TESTNET_DIR/node-$1.pid"; }

# start_valkey_server PORT FLAG...
start_valkey_server() {
	rm -rf "${work:?}/$1" && mkdir "$work/$1"
	valkey-server --bind 127.0.0.1 --port "$1" --dir "$work/$1" --save '' "${@:2}" </dev/null >"$work/$1/log" 2>&1 &
	eventually "Valkey on port $1" listening "$1" $!
}

# listening PORT PID goes by the server's log, since whatever answers at the port may be another's.
listening() {
	kill -0 "$2" 2>/dev/null || fail "valkey-server has exited on port $1, saying: $(tail -n 3 "$work/$1/log")"
	grep -qs 'Ready to accept connections' "$work/$1/log"
}

valkey_name() { echo "Valkey $(valkey-server --version | sed 's/.* v=\([^ ]*\).*/\1/')"; }

machine() { echo "$(uname -sm), cores $cores"; }

# run WHAT COMMAND... leaves the output in $work/result. It runs in the background, so that a signal
# need not wait for its end.
run() {
	"${@:2}" >"$work/result" 2>"$work/progress" &
	wait $! || fail "$1: $(tail -n 1 "$work/progress")"
}

# field NAME prints a number from the JSON in $work/result.
field() { sed -n "s/^ *\"$1\": \([0-9.e+-]*\),*$/\1/p" "$work/result"; }

# note_failures WHAT keeps a line for print_notes, if some calls of the last run failed.
note_failures() {
	[[ $(field errors)/$(field unknown) == 0/0 ]] ||
		echo "$1 had $(field errors) errors and $(field unknown) unknown outcomes in one run." >>"$work/notes"
}

print_notes() { [[ ! -f $work/notes ]] || cat "$work/notes"; }

# median CASE prints the median, the lowest and the highest of the figures in $work/CASE.figures.
median() {
	sort -n "$work/$1.figures" |
		awk '{ r[NR] = $1 } END { printf "%.1f %.1f %.1f\n", (r[int((NR + 1) / 2)] + r[int(NR / 2) + 1]) / 2, r[1], r[NR] }'
}

# spread CASE DIVISOR prints "median (lowest to highest)".
spread() {
	median "$1" | awk -v d="$2" '
		function brief(x) { x /= d; return sprintf(x >= 100 ? "%.0f" : x >= 1 ? "%.1f" : "%.3f", x) }
		{ print brief($1) " (" brief($2) " to " brief($3) ")" }'
}

# ratio CASE CASE prints the one median over the other.
ratio() { echo "$(median "$1") $(median "$2")" | awk '{ printf "%.2f\n", $4 ? $1 / $4 : 0 }'; }

# fastest CASE prints the one of CASE-1 and CASE-$cores, named for their GOMAXPROCS, with the higher median.
fastest() { if [[ $(ratio "$1-$cores" "$1-1") == 0.* ]]; then echo "$1-1"; else echo "$1-$cores"; fi; }

# interleave ROUNDS COMMAND CASE... runs the command on every case in each round, and keeps what it
# sets figure to. Every other round goes backwards, so that no case always follows another.
interleave() {
	local rounds=$1 command=$2 cases=("${@:3}") round i name
	for ((round = 1; round <= rounds; round++)); do
		for ((i = 0; i < ${#cases[@]}; i++)); do
			name=${cases[round % 2 ? i : ${#cases[@]} - 1 - i]}
			"$command" "$name"
			[[ $figure =~ ^[0-9]+(\.[0-9]+)?$ ]] || fail "$name gave no figure"
			[[ ! $figure =~ ^0(\.0*)?$ ]] || echo "$name had no answer in time in one run: make the runs longer." >>"$work/notes"
			echo "$figure" >>"$work/$name.figures"
			say "round $round of $rounds: $name, $figure"
		done
	done
}
