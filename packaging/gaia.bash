# Completion of gaia for bash. The program itself supplies the words; with none, files are offered.
_gaia() {
    mapfile -t COMPREPLY < <("$1" complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _gaia gaia
