#!/usr/bin/env bash
# man_page.sh PROGRAM OUTPUT writes the manual page from the program's own help.
set -euo pipefail
program=$1

# A flag and its text lie on one line, or on two if the flag is long.
as_roff() {
  sed -E -e 's/\\/\\e/g; s/-/\\-/g; /^$/d; /^(Options|Positionals):$/d; /^  \\-h,/d' \
    -e 's/^Usage: (.*)/.PP\n.B \1/; s/^Example:/.PP\nExample:/; s/^  (fairledger .*)/.B \1/' \
    -e 's/^  ([^ ]([^ ]| [^ ])*) *(.*)/.TP\n.B \1\n\3/; s/^ +//; s/(^|\n)\.\./\1\\\&../' | sed '/^$/d'
}

{
  cat <<END
.TH FAIRLEDGER 1 "" "$("$program" --version)"
.ad l
.nh
.SH NAME
fairledger \\- share a cluster out, keep a record of every decision, and answer questions from it
.SH SYNOPSIS
.B fairledger
.I COMMAND
.B \\-\\-ledger
.I DIR
.RI [ OPTIONS ]
.SH COMMANDS
END
  for command in $("$program" --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
    echo ".SS $command"
    "$program" "$command" --help | as_roff
  done
  cat <<'END'
.SH EXIT STATUS
0 when done; 1 if a check failed, the ledger is damaged or the machine refused; 2 for bad usage or input.
.SH ENVIRONMENT
.B NO_COLOR
turns colour off.
.SH SEE ALSO
The manual, in
.IR /usr/share/doc/fairledger .
END
} | gzip -9n >"$2"
