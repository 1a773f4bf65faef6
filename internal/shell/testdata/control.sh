# Compound commands, errexit and traps.
if false; then echo a; elif false; then echo b; else echo c $?; fi; if false; then :; fi; echo $?; ! true; echo $?; ! false | false; echo $?
false; for x in; do :; done; echo $?; set -- a b; for x; do echo $x; done; while false; do :; done; echo $?; until true; do :; done; for x in 1; do false; done; echo $?
for a in 1 2; do for b in 1 2; do echo $a$b; continue 2; done; done; for a in 1 2; do while :; do break 9; done; echo no; done; for a in 1 2; do break 0; done; echo $?; break; continue
for a in 1 2; do (break); echo $a; f() { break; }; f; eval continue; echo no; done; while break; do echo no; done; for a in 1; do echo $(break; echo in); break | cat; done
for a in 1 2; do break x; done; echo no
for a in 1 2; do continue 1 2; done; echo no
case ab in a) echo 1;; a*|b) echo 2;& x) echo 3;;& ?b) echo 4;; *) echo 5;; esac; false; case a in b) ;; esac; echo $?; false; case a in (a) echo $?; esac; p='a*'; case ab in "$p") echo q;; $p) echo u;; esac
f() { return 3; echo no; }; f; echo $?; g() { false; return; }; g; echo $?; h() ( return 257 ); h; echo $?; function k { return -1; }; k; echo $?; l() { return x; }; l; echo $?; return; echo $?
f() { echo $# "$@"; shift; set -- z; }; set -- a b; f 1 2; echo "$@"; shift 3; echo $?; shift -1; shift x; shift 2; echo $#; a-b.c() { echo odd; }; a-b.c
f() { for x in 1 2; do while :; do return 4; done; done; }; f; echo $?; g() { ! return 5; }; g; echo $?; h() { if return 6; then :; fi; }; h; echo $?; i() { return 7 | cat; echo $(return 8) $?; }; i
(exit 300); echo $?; (exit x); echo $?; (exit 1 2); echo $?; false; exit
true | false | (exit 3); echo ${PIPESTATUS[@]} $?; echo ${PIPESTATUS[@]}; set -o pipefail; (exit 2) | false | true; echo $?; ! false; echo ${PIPESTATUS[@]}; { false | true; }; echo ${PIPESTATUS[@]}
x=1; echo 2 | read x; echo $x; shopt -s lastpipe; echo 3 | read x; echo $x ${PIPESTATUS[@]}; { echo e >&2; } |& cat
set -e; false || true; ! true; false && true; if false; then :; fi; while false; do :; done; false | true; { false && true; }; echo ok; (false && true); echo no
set -e; f() { false; echo in; }; f && echo yes; if f; then :; fi; ! f; (f) || :; echo $(f) "$(false)"; x=$(f; false); echo no
set -e; shopt -s inherit_errexit; echo $(false; echo no); x=$(false; echo yes) || :; echo $x; f() { local y=$(false); }; f; ((0)); echo no
set -e; { false; echo no; } | cat; [[ a == b ]]; echo no
set -e; f() { false && :; }; f; echo no
set -e; eval 'false && :'; echo no
<<<
set -e
echo $((1/0))
echo after
>>>
<<<
set -e
if echo ${a b}; then :; fi
echo after
>>>
trap 'echo bye $?' EXIT; (echo sub); echo $(echo in); (trap 'echo own' EXIT; exit 2); exit 3
trap 'echo a; exit 5' EXIT; false
trap 'false; exit' 0; f() { local x=l; exit 4; }; f
trap 'echo $x; echo $FUNCNAME' EXIT; f() { local x=l; exit 4; }; f > /dev/null
trap 'echo $x' EXIT; set -e; f() { local x=l; false; }; f
trap 'echo "[$x]"' EXIT; set -u; f() { local x=l; : $u; }; f >&2
trap 'echo bye' EXIT; { exit; } > /dev/null
trap 'echo bye' EXIT; exec echo replaced
trap 'echo a' INT term 1 EXIT; trap '' USR1; trap; trap - INT; trap 1 15; trap -p; (trap); trap -p EXIT nope; trap x 99; trap x; trap USR1; trap -l; trap -x
<<<
trap 'echo err $? $LINENO $BASH_COMMAND' ERR
false
f() {
  false
}
f
false || false
true | false
(false)
x=$(false)
set -E
f
(false)
{ :; } < nope
[[ a == b ]]
>>>
<<<
trap 'echo debug $LINENO $BASH_COMMAND' DEBUG
x=1; f() { echo in; }
f | cat
for i in 1 2; do
  ((i))
done
case a in a) [[ a ]];; esac
(echo sub)
>>>
f() { trap 'echo ret' RETURN; echo in; }; f; g() { :; }; g; echo 'echo s' > s; . ./s
{ exit 3; } & wait $!; echo $?; (exit 4) & wait; echo $?; x=1 & wait; echo ${x-unset}; false & wait -n; echo $?; wait 1; wait x; echo a | { cat & wait; }
eval 'x=1;' echo '$x'; eval; eval 'if'; echo $?; eval 'echo a; )'; eval -- echo b; eval -x; false; eval 'echo $?'; eval 'echo $((1/0)); echo no'; echo $?
echo 'echo $# $1 ${BASH_SOURCE[0]} $LINENO; x=1; return 3; echo no' > s; set -- a; . ./s; echo $? $x; source s b c; echo $1; . ./nope; echo $?; .; . ./; echo 'set -- z' > t; . ./t y; echo $1; echo '(' > u; . ./u; echo $?
<<<
shopt -s expand_aliases; alias e='echo a ' b=c ls='ls -d' l='for i in 1 2; do echo $i; done' s='e; e'
e b b; ls; x=1 e; l; s b | cat; echo $(e); f() { e; }; type e; command -v e; alias; alias b nope; unalias e nope
f; unalias -a; alias
>>>
set -x; x='a b' y=; echo "$x" '' $'\t' $'\1' "it's" é; a=(1 "2 3"); a[1]=x; z=1 true; echo $(echo in); for i in 1 $x; do :; done; case $x in *) ;; esac; [[ $x == a* && ! -z $y ]]; ((1 + 2)); eval 'echo e'; f() { local v=1; export w=2; }; f; PS4='[$x] '; set +x
set -o nope; set -z; set -o errexit +e -f a b; echo $- "$@"; set - c; echo $@; set --; echo $#; set -o | head -3; set +o | tail -2; shopt -s nope; shopt -p extglob; shopt nullglob; shopt -q dotglob; echo $?; shopt -so pipefail; shopt -po pipefail; shopt -s | head -2
set -n; echo no
declines time true
declines sleep 1 &
declines set -o posix
declines trap '' PIPE
declines select x in a; do :; done
declines no-such-program
