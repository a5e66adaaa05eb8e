# Bash completion for offload.
# shellcheck shell=bash
#
# Commands, options and devices come from the command itself, so they are always its own.

# These helpers use the variables of _offload: program, help and current.

_offload_offer_words() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$1" -- "$current")
}

# Offers folders, and the files whose names match the regular expression.
_offload_offer_files() {
    local name typed=${current#[\"\']}
    compopt -o filenames 2>/dev/null
    while IFS= read -r name; do
        [[ -d ${name/#\~/$HOME} || $name =~ $1 ]] && COMPREPLY+=("$name")
    done < <(compgen -f -- "${typed//\\/}")
}

# Offers the last of a list such as cpu,gpu:0.
_offload_offer_devices() {
    local list=$1 ids
    ids=$("$program" devices --json 2>/dev/null |
        sed -n '/"available": true/s/.*"id": "\([^"]*\)".*/\1/p')
    local earlier=${list%"${list##*,}"} id
    for id in $(compgen -W "auto gpu fpga $ids" -- "${list##*,}"); do
        id=$earlier$id
        # Bash replaces only what follows the last colon.
        COMPREPLY+=("${id:${#list}-${#current}}")
    done
}

# Prints what the help calls an option's value, such as FILE; nothing for a switch.
_offload_value_name() {
    [[ $help =~ ($'\n'"  "|", ")"$1"\ ([^ ,]+) ]] && printf '%s' "${BASH_REMATCH[2]}"
}

# _offload_offer_value OPTION TYPED fails if the option takes no value.
_offload_offer_value() {
    local name
    name=$(_offload_value_name "$1") || return 1
    case $1:$name in
    --device:*) _offload_offer_devices "$2" ;;
    --bitstream:*) _offload_offer_files '\.xclbin$' ;;
    --platform:*)
        _offload_offer_words "@boards@"
        _offload_offer_files '\.cfg$'
        ;;
    --target:*) _offload_offer_words "$name" ;;
    *:DIR) _offload_offer_files '^$' ;;
    *:FILE*) _offload_offer_files . ;;
    esac
    return 0
}

# _offload_offer_operand TYPED EARLIER_WORD...
_offload_offer_operand() {
    local typed=$1 commands word previous=- command=
    shift
    commands=$(sed -n 's/^  offload \[\?\([a-z]\+\).*/\1/p' <<<"${help%%Options:*}")
    for word; do
        if [[ $word != -* && ($previous != -* || -z $(_offload_value_name "$previous")) ]]; then
            command=$word
            break
        fi
        previous=$word
    done
    if [[ -z $command ]]; then
        _offload_offer_words "$commands"
        _offload_offer_files '\.cfg$'
    elif [[ $command == eval ]]; then
        [[ $typed == *=* ]] && _offload_offer_files .
    elif [[ $help =~ "offload "\[?"$command"[^$'\n']*JOB\.cfg ]]; then
        _offload_offer_files '\.cfg$'
    fi
}

_offload() {
    local program=${1/#\~/$HOME} current=$2 help words
    COMPREPLY=()
    help=$("$program" --help 2>/dev/null) || return 0
    # COMP_WORDS is also split at = and :, so the line is split again, at spaces alone.
    # shellcheck disable=SC2162 # a backslash does keep a space in its word
    read -a words <<<"${COMP_LINE:0:COMP_POINT}_"
    local typed=${words[-1]%_} previous=${words[-2]}

    if [[ $typed == --*=* ]]; then
        _offload_offer_value "${typed%%=*}" "${typed#*=}"
    elif [[ $previous == -* ]] && _offload_offer_value "$previous" "$typed"; then
        :
    elif [[ $typed == -* ]]; then
        _offload_offer_words "$(grep -oE ' --?[a-z][a-z-]*' <<<"${help%%Examples:*}" | sort -u)"
    else
        _offload_offer_operand "$typed" "${words[@]:1:${#words[@]}-2}"
    fi
    return 0
}

complete -F _offload offload
