# shellcheck shell=bash
# What the scripts have in common. They define usage, and then source this. It needs only bash 3.2.
set -euo pipefail

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }
fail() { say "$@" && exit 1; }
misuse() { say "$@" && exit 2; }
testnet() { "$root/scripts/testnet" "$@"; }

# kill_jobs ends all that the script has running in the background.
kill_jobs() {
	local pid
	{
		for pid in $(jobs -pr); do kill -KILL "$pid" || true; done
		wait
	} 2>/dev/null
}

# read_options "SWITCH..." "OPTION..." ARGUMENT... sets the variable of each that is given, with _
# for -: a switch's to yes, and an option's to its value.
read_options() {
	local switches=" $1 " options=" $2 " name
	shift 2
	while (($#)); do
		[[ $1 != -h && $1 != --help ]] || { usage && exit; }
		name=${1%%=*} name=${name#--}
		if [[ $1 != --* || $name == *' '* || $switches$options != *" $name "* || -z $name ]]; then
			misuse "there is no option '$1'; see: scripts/${0##*/} --help"
		elif [[ $switches == *" $name "* ]]; then
			[[ $1 != *=* ]] || misuse "--$name takes no value"
			printf -v "${name//-/_}" yes
		else
			[[ $1 != *=* ]] || set -- "--$name" "${1#*=}" "${@:2}"
			[[ -n ${2:-} ]] || misuse "--$name needs a value"
			printf -v "${name//-/_}" %s "$2"
			shift
		fi
		shift
	done
}

# want_number NAME VALUE HIGHEST [LOWEST]
want_number() {
	[[ $2 =~ ^(0|[1-9][0-9]{0,9})$ ]] && (($2 >= ${4:-1} && $2 <= $3)) || misuse "$1 must be a number from ${4:-1} to $3, not '$2'"
}

# want_duration NAME VALUE
want_duration() { [[ $2 =~ ^[1-9][0-9]{0,5}(ms|s|m)$ ]] || misuse "$1 must be such as 500ms, 3s or 1m, not '$2'"; }

# want_list NAME VALUE "CHOICE..."
want_list() {
	local one="(${3// /|})"
	[[ $2 =~ ^$one(,$one)*$ ]] || misuse "$1 takes some of ${3// /, }, with commas, not '$2'"
}

# want_programs HOW-TO-INSTALL PROGRAM...
want_programs() {
	local program
	for program in "${@:2}"; do command -v "$program" >/dev/null || fail "$program is not on PATH; $1"; done
}
