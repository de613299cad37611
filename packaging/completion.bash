# shellcheck shell=bash
# Completion for clmathd, clmath-ctl and clmath-sample. It learns the commands and the options
# from the program's --help. Only for a family's name does it ask a daemon, which that may start.

# Prints the entries of a help text's lists, one a line: "--chains N default: 4".
_clmath_entries() {
    "$@" --help 2>/dev/null | awk '
        /^[^ ]/ { listing = !/^Example/ }
        !listing || !/^  / { next }
        { start = /^  [^ ]/ ? "\n" : " "; $1 = $1; printf "%s%s", start, $0 }
        END { print "" }'
}

_clmath_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2")
}

_clmath_families() {
    local options=()
    [[ ${COMP_WORDS[*]} =~ --socket\ (=\ )?([^ ]+) ]] && options=(--socket "${BASH_REMATCH[2]}")
    timeout 2 clmath-ctl "${options[@]}" families 2>/dev/null | grep -oE '^[a-z0-9_]+'
}

# Completes the value of the option whose entry is $1.
_clmath_value() {
    local value
    read -r _ value _ <<<"$1"
    case $value in
    FILE | PATH) compopt -o default ;;
    DIR) compopt -o dirnames ;;
    FAMILY) _clmath_offer "$(_clmath_families)" "$2" ;;
    WHERE) _clmath_offer 'auto device host' "$2" ;;
    SHAPE) _clmath_offer 'gpu cpu' "$2" ;;
    *\|*) _clmath_offer "${value//|/ }" "$2" ;;
    esac
}

_clmath() {
    local program=${1/#\~\//$HOME/} word=$2 option=$3 command='' entries commands entry i
    COMPREPLY=()
    entries=$(_clmath_entries "$program")
    commands=$(grep -oE '^[a-z][a-z-]*' <<<"$entries")
    for ((i = 1; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i - 1]} != @(--socket|=) ]] && grep -qxF -- "${COMP_WORDS[i]}" <<<"$commands"; then
            command=${COMP_WORDS[i]}
            entries=$(_clmath_entries "$program" "$command")
            break
        fi
    done

    # Bash makes three words of --option=value.
    [[ $option == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}
    entry=$(awk -v option="$option" '/^--/ && $1 == option && $2 ~ /^[A-Z][^a-z]*$/' <<<"$entries")
    if [[ $entry ]]; then
        _clmath_value "$entry" "$word"
    elif [[ $commands && ! $command && $word != -* ]]; then
        _clmath_offer "$commands" "$word"
    elif [[ $command && $word != -* ]]; then
        compopt -o default
    else
        _clmath_offer "$(grep -oE '^--[a-z-]+' <<<"$entries")" "$word"
    fi
    return 0
}

complete -F _clmath clmathd clmath-ctl clmath-sample
