# shellcheck shell=bash
# Bash completion for ioceil. Made by `make manual` from the option tables in src/cli.
_ioceil() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} words='' listed=''
    if ((COMP_CWORD == 1)); then
        words='--help --version'
    elif [[ $word == -* ]]; then
        case ${COMP_WORDS[1]} in
        esac
    else
        case ${COMP_WORDS[1]}:$before in
        esac
    fi
    [[ $word != *,* ]] || listed=${word%,*},
    mapfile -t COMPREPLY < <(compgen -P "$listed" -W "$words" -- "${word##*,}")
}
complete -o default -F _ioceil ioceil
