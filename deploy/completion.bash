# Bash completion for autotuned and autotunectl. It reads their --help, so it follows every release.
_autotuned() {
  local current=${COMP_WORDS[COMP_CWORD]} path=() word help commands flags=
  commands_in() { sed -nE 's/^  ([a-z]+)  .*/\1/p' <<<"$1"; }
  flags_in() { grep -E '^  -' <<<"$1" | cut -d ' ' -f 3 | grep -oE -- '--[a-z][a-z0-9-]*'; }

  help=$("$1" --help 2>/dev/null)
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    commands_in "$help" | grep -qxF -- "$word" || continue
    path+=("$word")
    flags+=" $(flags_in "$help")"
    help=$("$1" "${path[@]}" --help 2>/dev/null)
  done
  commands=$(commands_in "$help")
  [[ $current != -* ]] || commands="$flags $(flags_in "$help")"
  unset -f commands_in flags_in
  mapfile -t COMPREPLY < <(compgen -W "$commands" -- "$current" | sort -u)
}
complete -o default -F _autotuned autotuned autotunectl
