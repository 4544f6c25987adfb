# Completion for bash, and for zsh with bashcompinit. The words come from --help, so they cannot fall behind.
_fairledger() {
  local words
  case $3 in
    --format) words='table csv json html' ;;
    --every) words='hour day week month quarter' ;;
    --by) words='role user framework partition qos gpu_type state job' ;;
    --input-format) words='native swf sacct sacct-json slurm-site csv mesos' ;;
    *)
      if ((COMP_CWORD == 1)) && [[ $2 != -* ]]; then
        words=$("$1" --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
      elif [[ $2 == -* ]]; then
        words=$("$1" "${COMP_WORDS[@]:1:COMP_CWORD > 1}" --help | sed -n 's/^  \(-.,\)\?\(--[a-z-]*\).*/\2/p')
      fi
      ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}
complete -o default -F _fairledger fairledger
