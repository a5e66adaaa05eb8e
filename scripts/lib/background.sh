# shellcheck shell=bash disable=SC2154
# Jobs that run at the lowest priority beside a script, and end when it does.

declare -A background_jobs=()

# in_background NAME COMMAND...
in_background() {
    local name=$1
    shift
    mkdir -p "$build/logs"
    # Job control gives it a process group, by which all that it starts can be ended.
    set -m
    (
        renice -n 19 -p "$BASHPID" >/dev/null || true
        "$@"
    ) </dev/null &>"$build/logs/$name" &
    set +m
    background_jobs[$name]=$!
}

# await NAME: shows the job's output, and has its status. With no such job, it does nothing.
await() {
    local status=0
    [[ ${background_jobs[$1]:-} ]] || return 0
    wait "${background_jobs[$1]}" || status=$?
    unset "background_jobs[$1]"
    cat "$build/logs/$1" >&2
    return "$status"
}

end_background_jobs() {
    local group
    for group in "${background_jobs[@]}"; do
        kill -- "-$group" 2>/dev/null || true
    done
}
trap end_background_jobs EXIT
