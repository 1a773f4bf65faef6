# Parameter expansion.
e=; s=v; printf '[%s]' ${u-a} ${u:-a} ${e-a} ${e:-a} ${s:-a} ${u+a} ${e+a} ${e:+a} ${s:+a b} "${s:+a b}" ${u:-"a b" c} ${u:-''} ${u:-}
printf '[%s]' "${u:-'a b'}" "${u:-"a b"}" "${u:-\a\$\}}" ${u:-\a} "${u:-'$HOME'}" "${u:-$'\t'}" "${u:-'}'}" ${u:-\}} "${u:-{a}}"
printf '[%s]' ${a=1 2} "$a" ${b:="3 4"} "${c:=}" ${d[1]:=x} ${d[@]}; declare -i n; echo ${n:=1+1}; declare -u U; echo ${U:=a}
echo ${u?}; echo no
echo ${u:?custom $HOME}; echo no
e=; (echo ${e:?}); echo $?; x=$(echo ${u?}); echo $?; echo ${u?} | cat; echo ${PIPESTATUS[0]}; { echo ${u?}; } | cat; echo ${PIPESTATUS[0]}
<<<
echo ${1=a}; echo no
echo $? ${a b}; echo no
echo "x${}y"
echo ${#a-b}
echo ${a[]}
echo ${%}
x=1; echo ${x:}
if false; then echo ${&}; fi; echo end
>>>
x=a.b.c; echo ${x#*.} ${x##*.} ${x%.*} ${x%%.*} ${x#} ${x#"*."} "${x#'a'}" "${x%\.c}" ${x#[ab]} ${x##*} ${x%%?}; p='*.'; echo ${x#$p} ${x#"$p"} "${x#$p}"
x=aXbXc; echo ${x/X/-} ${x//X/-} ${x/#a/-} ${x/%c/-} ${x/X} ${x//X*/-} ${x/#/-} ${x/%/-} ${x//} ${x///} ${x//?/-} ${x//[a-b]} ${x/#X/-} ${x//*/-}
x=a/b; echo ${x//\//-} ${x////-} "${x/'/'/"-"}" ${x/a/c/d} ${x/a/~} "${x/a/'q'}" "${x/a/\q}"; e=; echo "[${e/#/-}${e//*/+}${u/#/-}${e/a/b}]"
x=abc; r='&'; echo ${x/b/[&]} ${x/b/\&} ${x/b/"&"} ${x/b/$r} ${x/b/"$r"} "${x//?/<&>}" ${x/b/\\&}; r='\&\\\a'; echo ${x/b/$r}; shopt -u patsub_replacement; echo ${x/b/&}
x='#a%'; p='#'; echo ${x/$p/-} ${x/"#"/-} ${x//#/-} ${x/\%/-}; shopt -s nocasematch; echo ${x/A/-} ${x#?A}
x=abcdef; echo ${x:2} ${x:2:2} ${x: -2} ${x:(-3):2} ${x:1:-1} ${x::2} ${x:9} ${x: -9} ${x:2:} ${x: } ${x:1?2:3:1} ${x:i+1:j+1} ${x:6:-1}
x=aébc; echo ${#x} ${x:1:2} ${x^^} ${x#??} ${x//?/.}; LC_ALL=C; echo ${#x} ${x:3} ${x^^} ${x//?/.}
set -- a b c; echo ${@:2} ${@:0} ${@:1:1} ${@: -1} ${@: -4} ${@: -5} ${@:4} "${*:2}" ${#@} ${#*} ${#1} ${10} $10 ${!#} ${@^} ${@/b/x} ${@#a} ${##} ${#?}; echo ${@:1:-1}
x=hello; X=ABC; echo ${x^} ${x^^} ${X,} ${X,,} ${x^^[el]} ${x^[e]} ${x~} ${X~~} ${x@U} ${x@u} ${X@L}
x="it's"; n=$'a\nb'; e=; a=(1 '2 3'); echo ${x@Q} ${n@Q} ${e@Q} ${u@Q} "${a[@]@Q}" ${x@A} ${a@a} ${a[@]@a} ${x@K} "${a[@]@k}"; t='a\tb'; echo "${t@E}"; declare -rx r=1; echo ${r@a} ${r@A}
x=y; y=z; a=(1 2); r='a[1]'; all='a[@]'; n=1; set -- p; echo ${!x} ${!r} "${!all}" ${!n} ${!x:-d} ${!x^} ${!y-unset} ${!1-none}
<<<
echo ${!u}
r='a b'; echo ${!r}
r=; echo ${!r}
declare v; echo "[${!v}]" ${!v-d}
>>>
za=1 zb=2; declare zc; zd=(); printf '[%s]' ${!z*} "${!z*}" "${!z@}" "${!nope@}"; IFS=-; echo "${!z*}"
set -u; echo "$@" $* ${u-} ${u:+x} "${a[@]}" ${#@}; (echo $u); (echo $1); (echo ${1}); (echo ${#u}); (echo ${u#a}); (echo ${a[0]}); (echo $((u))); (echo ${u:1}); (echo $!); (r=u; echo ${!r}); (echo ${u@Q}); echo $u; echo no
set -eu; echo $u
echo $0 $- $? $_; : a b; echo $_; x=1; echo "[$_]"; f() { :; }; f c; echo $_; set -efu; echo $-
<<<
echo $LINENO
f() {
  echo $LINENO ${FUNCNAME[@]} ${BASH_LINENO[@]} ${BASH_SOURCE[@]}; caller; caller 0
}
g() { f; }
g
echo $(echo $LINENO) $((LINENO)) "${FUNCNAME-unset}"
eval 'echo $LINENO
echo $LINENO'
for x in $LINENO; do
  echo $x; [[ $LINENO == 11 ]] && echo yes
done
case $LINENO in 13) echo case;; esac
>>>
echo $BASH_SUBSHELL $(echo $BASH_SUBSHELL); (echo $BASH_SUBSHELL; (echo $BASH_SUBSHELL)); echo $BASH_SUBSHELL | cat; { echo $BASH_SUBSHELL; } | cat
echo $UID $EUID $OSTYPE $BASH_VERSION ${BASH_VERSINFO[0]} $SHLVL $OPTIND $PS4 $SHELLOPTS $BASHOPTS $BASH; UID=1
x=1; PS1='\$ \w \W $x \\ \101 \q\[\]'; echo "${PS1@P}"
declines echo $$
declines RANDOM=1
declines echo ${!BASH*}
declines LC_ALL=en_US.UTF-8
