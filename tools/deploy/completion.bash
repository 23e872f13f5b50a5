# bash completion for pgbpf. Commands, options and keys come from the program's own --help.

_pgbpf_keys() {
	"$1" report --help | awk '/^Keys/ { on = 1; next } !NF { on = 0 } on { $1 = ""; print }'
}

# What an option's value is called in --help, such as FILE; nothing for a flag.
_pgbpf_value_name() {
	awk -v option="$2" '/^ +-/ {
		at = $1 ~ /,$/ ? 2 : 1
		if (($at == option || $1 == option ",") && $(at + 1) ~ /^[A-Z[]([A-Z]|[|:]|$)/)
			print $(at + 1)
	}' <<<"$1"
}

# The choices that an option's own line of --help lists.
_pgbpf_choices() {
	grep -e "$2 " <<<"$1" | grep '^ *-' |
		grep -owE 'text|json|csv|pprof|folded|html|auto|timer|faults|pebs|ibs|spe|marked|hitm|peer|weight|latency'
}

_pgbpf_offer() {
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@")
}

_pgbpf_offer_files() {
	compopt -o filenames 2>/dev/null
	_pgbpf_offer "$@"
}

_pgbpf() {
	local program=${1/#\~/$HOME} word=$2 option=$3 command=record commands help earlier at
	COMPREPLY=()

	for ((at = 1; at < COMP_CWORD; at++)); do
		[[ ${COMP_WORDS[at]} == -- ]] || continue
		if declare -F _command_offset >/dev/null; then
			_command_offset $((at + 1))
		else
			_pgbpf_offer -c -- "$word"
		fi
		return
	done
	commands=$("$program" --help 2>/dev/null |
		awk '/^Subcommands/ { on = 1; next } !NF { on = 0 } on { print $1 }')
	if ((COMP_CWORD == 1)) && [[ $word != -* ]]; then
		_pgbpf_offer -W "$commands" -- "$word"
		return
	fi
	grep -qxFe "${COMP_WORDS[1]}" <<<"$commands" && command=${COMP_WORDS[1]}
	help=$("$program" "$command" --help 2>/dev/null)
	[[ $option != = ]] || option=${COMP_WORDS[COMP_CWORD - 2]}

	case $(_pgbpf_value_name "$help" "$option") in
	KEYS)
		earlier=${word%"${word##*,}"}
		_pgbpf_offer -P "$earlier" -W "$(_pgbpf_keys "$program")" -- "${word##*,}"
		;;
	KEY=VALUE)
		compopt -o nospace 2>/dev/null
		_pgbpf_offer -S = -W "$(_pgbpf_keys "$program")" -- "$word"
		;;
	FILE) _pgbpf_offer_files -f -- "$word" ;;
	DIR | PATH) _pgbpf_offer_files -d -- "$word" ;;
	N | TIME | SIZE | LIST | NAME | HZ | CYCLES) ;;
	?*) _pgbpf_offer -W "$(_pgbpf_choices "$help" "$option")" -- "$word" ;;
	*)
		if [[ $word == -* ]]; then
			_pgbpf_offer -W "$(sed -nE 's/^ {2,6}(-., )?(--[a-z-]+).*/\2/p' <<<"$help")" -- "$word"
		else
			_pgbpf_offer_files -f -- "$word"
		fi
		;;
	esac
}

complete -F _pgbpf pgbpf
