# Completion of gaia for fish. The program itself supplies the words.
function __gaia_offers
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -e words[1]
    gaia complete $words "$current" 2>/dev/null
end
complete -c gaia -a '(__gaia_offers)'
