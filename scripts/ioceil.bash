# shellcheck shell=bash
# Bash completion for ioceil. Made by `make manual` from the option tables in src/cli.
_ioceil() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} words='' listed=''
    if ((COMP_CWORD == 1)); then
        words='--help --version survey topo disk net serve ingest watch explain check contention import fio compare report'
    elif [[ $word == -* ]]; then
        case ${COMP_WORDS[1]} in
        survey) words=' --all --peer --token-file --test --time --per-core --size --cpus --workers --engine --dry-run --hosts --launcher --remote-path --connect-time --skip --pair-rounds --json --output --html --prometheus --quiet --help' ;;
        topo) words=' --json --output --html --prometheus --quiet --help' ;;
        disk) words=' --test --time --sustained --block --depth --workers --size --reads --rate --commit --buffered --per-core --cpus --engine --poll --sqpoll --no-op --destroy-data --dry-run --hosts --launcher --remote-path --connect-time --skip --pair-rounds --json --output --html --prometheus --quiet --help' ;;
        net) words=' --test --time --streams --reverse --bidir --block --request --response --clients --rate --congestion --discard --zero-copy --batch --protocol --bind --token-file --cpus --far-cpus --workers --per-core --engine --dry-run --hosts --launcher --remote-path --connect-time --skip --pair-rounds --json --output --html --prometheus --quiet --help' ;;
        serve) words=' --listen --dir --cpus --max-time --token-file --no-auth --json --output --html --prometheus --quiet --help' ;;
        ingest) words=' --objects --object-size --sizes-from --stage --layout --compressibility --sample --peer --replicas --url --pid --workers --read-back --time --cpus --engine --token-file --dry-run --hosts --launcher --remote-path --connect-time --skip --pair-rounds --json --output --html --prometheus --quiet --help' ;;
        watch) words=' --pid --cgroup --time --trace --json --output --html --prometheus --quiet --help' ;;
        explain) words=' --disk --net --net-per-node --app-rate --app-bytes --app-time --app-cpu --app-latency --object-size --clients --nodes --replicas --reads --data --name --bytes --pid --cgroup --time --trace --measure --peer --what-if --token-file --json --output --html --prometheus --quiet --help' ;;
        check) words=' --profile --require --tolerance --expect-mount --time --peer --token-file --cpus --workers --engine --dry-run --hosts --launcher --remote-path --connect-time --skip --pair-rounds --json --output --html --prometheus --quiet --help' ;;
        contention) words=' --time --pid --cgroup --peer --token-file --baseline --replay --passive --trace --probe-commits --rate --interval --matrix --test --cpus --engine --dry-run --hosts --launcher --remote-path --connect-time --skip --pair-rounds --json --output --html --prometheus --quiet --help' ;;
        import) words=' --bytes --json --output --html --prometheus --quiet --help' ;;
        fio) words=' --destroy-data --dry-run --hosts --launcher --remote-path --connect-time --skip --pair-rounds --json --output --html --prometheus --quiet --help' ;;
        compare) words=' --tolerance --json --output --html --prometheus --quiet --help' ;;
        report) words=' --format --save --redact --json --output --html --prometheus --quiet --help' ;;
        esac
    else
        case ${COMP_WORDS[1]}:$before in
        survey:--test) words=' seq-write seq-read rand-read rand-write commit stream' ;;
        survey:--engine) words=' auto io_uring sync' ;;
        disk:--test) words=' seq-write seq-read rand-read rand-write commit rand-mixed latency files' ;;
        disk:--commit) words='  append overwrite' ;;
        disk:--engine) words=' auto io_uring sync' ;;
        net:--test) words=' stream rr udp' ;;
        net:--zero-copy) words=' auto on off' ;;
        net:--protocol) words=' ioceil iperf3 raw' ;;
        net:--engine) words=' auto io_uring sync' ;;
        ingest:--stage) words=' md5 sha1 sha256 sha512 gzip aes' ;;
        ingest:--layout) words=' flat ocfl' ;;
        ingest:--engine) words=' auto io_uring sync' ;;
        watch:--trace) words=' auto on off' ;;
        explain:--trace) words=' auto on off' ;;
        check:--engine) words=' auto io_uring sync' ;;
        contention:--trace) words=' auto on off' ;;
        contention:--test) words=' seq-read rand-read seq-write' ;;
        contention:--engine) words=' auto io_uring sync' ;;
        report:--format) words='  text html markdown csv prometheus json' ;;
        esac
    fi
    [[ $word != *,* ]] || listed=${word%,*},
    mapfile -t COMPREPLY < <(compgen -P "$listed" -W "$words" -- "${word##*,}")
}
complete -o default -F _ioceil ioceil
