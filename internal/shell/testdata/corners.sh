# Odd corners of every topic.
a=(1 2 3); a=x; declare -p a; a[1]+=4; s=abc; s+=(d); declare -p a s; a+=x; echo ${a[@]}
a=(1 2); export a; printenv a; echo $?; export PY=(x); printenv PY
a=('1 2' 3); echo "${a[@]:0}" "${a[@]: -1:1}" "${a[*]:1}" ${#a[-1]} "${a[@]:(-5)}"; echo ${a[@]:1:-1}
a=(a b); echo ${a[0][0]}; echo $?
a=(a b); echo ${#a[0]/a/x}; echo $?
a=(a b); echo ${!a} "${!a[0]}" ${a["0"]} ${a['0']}
declare -A a=([aa]=b [foo]=bar ['a+1']=c); echo ${a["a+1"]} ${a[a+1]}; key=foo; echo ${a[$key]} ${a["$key"]} ${a[${key}]}; (( a[5]=3 )); echo ${a[5]} "${a[@]@Q}"; echo $a ${a:-e} ${#a}
declare -A A=([x]=1); declare -A B=A; declare -p B; C=${A[@]}; declare -A D=(1 2 3); declare -p D
declare -A A; A[1]=2; ((A[1]+=A[2]+1)); i=k; ((A[i]=1, A["$i"]=2, A['z']=3)); declare -p A; test -v 'A[$i]'; echo $?; [[ -v A[$i] ]]; echo $?; unset -v 'A["k"]'; declare -p A
a=(1 2 3); [[ -v a[1+1] ]]; echo $?; test -v 'a[-1]'; echo $?; test -v 'a[-9]'; echo $?; test -v 'a[@]'; echo $?; e=(); [[ -v e ]]; echo $?; [[ -v e[@] ]]; echo $?
a=(); set -u; echo "${a[@]}" ${#a[@]}; echo ${a[0]}
declare -a a; set -u; echo "${a[@]}"; echo ${a[*]:-x}; echo $a
a=(1 2); b=(3 4); [[ "${a[@]}" == "${b[@]}" ]]; echo $?; (( a == 1 )); echo $?; case "${a[@]}" in '1 2') echo y;; esac
a=([2]=a [1]=b c); declare -p a; a=([0]=1 [0]+=2 [5]=~ [a[0]]=z); declare -p a; i=1; a=([i++]=$i [i++]=$i); declare -p a
x=(a b); echo ${x[@]@A}; echo ${x@A} ${x[0]@A} ${x@Q} ${x[@]@P} ${x[@]@K}
declare -a e=(); echo "[${e[@]@a}]" "[${e@a}]" "[${e@Q}]" "[${u@a}]" "[${u[@]@a}]"; declare -A A=(); echo ${A@a}
x=1; echo ${x@Z}
echo $(( 1 ? a=1 : 42 )) $((a)); echo $((0 ? a=1 : b=2))
x='1 + 2'; echo $(( x * 3 )) $(( $x * 3 )) $(( "$x" * 3 )); y=-; echo $(($y 1)) $((0$((1))0)) $((0x$y))
b=16; echo $(($b#a)) $((${b}#A)) $((02#0110))
a=(4 5 6); echo $((a[1] + a[2]*3)) $(( a[1][1] ))
s=42; echo $((s[0])) $((s[1])) $((undef[0]++)); declare -p undef; ((s[0]++)); declare -p s
echo $(( 5 << -1 )) $(( 16 >> -1 )) $((- -1)) $((+-+1)) $((!!5)) $((1 --1)) $((5 % -3))
x=$'\r1'; echo $((x))
set -u; x=$((y+1)); echo no
set -u; ((undef++)); echo $?
a='b=3' ; echo $((a)) $b; v='a[$(echo 0)]'; a=(7); echo $((v)); f='$(echo 1)'; echo $((f))
((a = 1)) > f; ls; (( $(echo 1 >&2; echo 2) )) 2>e; cat e
echo $[1 + 2] "$[a[0]+1]" $[$[1]+1]
echo -e 'a\0b' | od -c; echo -e '\0400' '\777' '\x7g' '\u6' '\U0000006' '\04000' | od -c; echo -en '\03777' | od -c; echo -ez a; echo - ; echo --; echo -n
printf '%s\n' "'" | od -c; printf '%d %d\n' "'ab" \"; printf '%x\n' "'μ" "'三"; printf '[%6.4d][%.4d][%6.d][%-06d][%06s]\n' 42 -42 42 42 a; printf '%c' ABC '' | od -c
printf '%o %x %u\n' -42 -42 -42; printf '%#x %#o %#X\n' 0 0 42; printf '[% d][%+s][% s]\n' 1 a b; printf '%.0s|%.s|%-s|%0s' a b c d; printf '%*.*f' 9 3 1.2345
printf '%b' '\1' '\01' '\001' '\0001' '\8' '\558' '\0558' '\777' | od -c; printf '\045s\n' a; printf '\0\n' | od -c
printf -v 'a[' x; echo $?; declare -A A; printf -v 'A[k k]' x; declare -p A; printf -v v '%s\0%s' a b; echo ${#v}
printf '%(%Y-%m-%d)T\n' 1557978599; printf '[%10.5(%Y-%m-%d)T]\n' 1557978599
read -n 1 <<< abc; echo $REPLY; read -n 3 a b <<< 'a bc'; echo $a/$b; read -N 5 a b <<< 'a b c'; echo "$a/$b"; read -rn1 x <<< '\'; echo $x; read -d '' <<< a; echo $? "$REPLY"; read -a x y <<< '1 2'; echo ${x[@]} $y
read -t 0 < /dev/null; echo $?
read -n -1 x; echo $?; read -u -3; echo $?; echo a | { read -sr -u0 x; echo $x; }; read x <&-; echo $?
printf 'a\\\n' | { read x; echo $? "[$x]"; }; printf '\\' | { read -r x; echo "$x"; }; echo 'a\ b\\c\d' | { read x y; echo "$x|$y"; }
mapfile -t a < /dev/null; declare -p a; printf '1\r\n2\0x\n' | { mapfile -t a; declare -p a; }; printf 'a\0b\0' | { mapfile -d '' a; declare -p a; }; mapfile x < .; echo $?
set -- -a; getopts 'a:' o; echo $? $o ${OPTARG-u} $OPTIND; set -- -h -c foo x; OPTIND=1; while getopts hc: o; do :; done; echo $OPTIND $o; set --; getopts a o; echo $? $OPTIND; OPTIND=-1; getopts a o -a; echo $o $OPTIND; unset OPTIND; getopts a o -a; echo $OPTIND
getopts ab o -ab; echo $o $OPTIND; getopts ab o -ab; echo $o $OPTIND; getopts ab o -ab; echo $? $o $OPTIND; OPTIND=1; getopts ab o -ab; getopts cd o -cd; echo $o
f() { getopts c: o; echo $o $OPTARG $OPTIND; }; f -c a; f -c b; getopts '' o -; echo $?; OPTIND=1; getopts :a o --x; echo $o $OPTARG
mkdir a; PWD=foo; pwd; cd a; echo $OLDPWD $PWD; cd -- ..; cd -L -P .; cd - >/dev/null; echo $?; OLDPWD=nope; cd -; echo $?
mkdir t; ln -s t l; cd l; bash -c 'pwd; echo $PWD'; env -u PWD bash -c pwd; set -P; pwd; cd .; echo $PWD
trap 'return 42' EXIT; exit 1
trap 'echo e; false' ERR; false; echo $?; ! false; false && :; for i in 1; do false; done; case a in a) false;; esac; { false; }; while false; do :; done; false & wait; echo $(false) ; ((0)); > nope/f
trap 'exit 9' ERR; set -e; false; echo no
set -E; trap 'echo e $FUNCNAME' ERR; f() { false; return 2; }; f; echo $(false; :); cat <(false; :)
f() { trap 'echo in' ERR; false; }; f; false
trap 'echo d $LINENO; false' DEBUG; echo a; echo $?; a=1 b=2; echo a && echo b; for ((i=0;i<1;i++)); do :; done; echo $(echo s); if :; then :; fi; f() { :; }; f; { :; } | cat; trap - DEBUG
trap 'exit 3' DEBUG; echo a
set -e; trap 'false; echo x' DEBUG; echo a
f() { trap 'echo r' RETURN; }; f; f; trap; echo : > s; . ./s; g() { . ./s; }; g
set -a; f() { local l=1; printenv l; x=2; }; f; printenv x; declare d=1; printenv d; read r <<< 1; printenv r; for i in 1; do printenv i; done; ((n=1)); printenv n; set +a; y=1; printenv y
set -o vi; echo $SHELLOPTS; set -o emacs; shopt -po vi emacs; set +o; set -o | grep -c .
set -- a; set - ; echo $@; set + ; echo $@; set + b; echo $@; set -x - c; echo $@; set -- -- -; echo $@; set -e -- ; echo $#; set '' a; echo $#
set -C; echo a > f; echo a &> f; echo a 1<> f; : >> f; echo $? ; echo b 2> f; echo $?
shopt -p nullglob nope; echo $?; shopt -s nope nullglob; echo $?; shopt -q; echo $?; shopt -u | wc -l; shopt -o nope; shopt -os nope; echo $?; shopt --set a; shopt -p -o | head -1
x=1 export y=2; echo $x $y; x=1 readonly z; echo $x; x=2 unset x; echo $x; x=3 : ; echo $x; x=4 exec; echo $x; x=5 command eval 'echo $x'
x=g; x=t eval 'unset x; echo $x'; f() { unset x; echo ${x-u}; }; x=t f; echo $x; x=t eval 'x=m'; echo $x
FOO=a$FOO FOO=b$FOO printenv FOO; a=1 b=$a; echo $b; a=$(exit 3) b=1; echo $?; $(exit 4); echo $?; $(exit 5) $(exit 6); echo $?; a=$(exit 1) $(exit 2); echo $?; `false` > f; echo $?; x=$(exit 7) >f; echo $?
declare -r a=1 b; b=2; echo no
f() { local a=1; local a; echo $a; local -r b=1; local b=2; echo $?; unset b; local -a c; c+=(1); declare -p c; }; f
declare -n r='a[@]'; a=(x y); printf '[%s]' "$r" $r
r=1; declare -n r; echo $?; declare -n q=@; declare -n w='#'; echo $?
declare -n r=u; set -u; echo $r
x=foo; declare -n r=x; echo ${!r}; foo=bar; export r; printenv r x; readonly r; x=2
r='a[$(echo 1)]'; a=(x y); echo ${!r}; r='?'; echo ${!r}; r='a[-9]'; echo ${!r}; r='1x'; echo ${!r}
f() { echo ${!1}; }; f FUNCNAME; f 'FUNCNAME[0]'; f '#'; f 0; set -- a; echo ${!@} ${!*}
x=abc; echo ${x:0:0}. ${x:1:} ${x::} ${x: :1} ${x:-1} ${u:1:2}. ${x:a:b}. ${x:3:-1}
v='[\f]'; x='\f'; echo ${v/"$x"/_} ${v/$x/_} ${v/\f/_} ${v/\\f/_} ${v//[\[\]]/_} ${v//[][]/_} ${v/[/_} ${v#[} ${v%]} ${v#\[}
x='/_/'; echo ${x////c} ${x///c} ${x/#\//c} ${x/%//c} "${x//'/'}"; y=-a-; echo ${y//[-]/x} ${y//[z-a]/x} ${y/#?/} ${y//[^-]}
x='}'; echo ${x#'}'} "${x#'}'}" "${x#"}"}" "${x#\}}" "${x#}}" "${u-'}'}" "${u-"}"}" "${u-\}}" ${u-'}'}
echo $ "$" \$ $"" a$ "$ " $, "\$x" '\' "\'" $'\'' $'\"' "$'a'" $'\u{41}' $'\c'\' $'\cz\c0\c-'
echo `echo '\z' "\z" \z \\z \\\z \\\\z` "`echo \\\"a\\\" \$HOME '\"'`" `echo \"a\"`
IFS=; set -- a b; x="$@"; y="$*"; z=$*; echo "$x" "$y" "$z" "${u:-$*}" ${u:-$*} "${u:-$@}"; IFS=:; x=${u:-$@} y="${u:-$*}" z=${u:-"$@"}; echo "$x $y $z"; cat <<< $@; cat <<< $*; [[ $* == a:b ]]; echo $?
{echo,a}; {e,e}cho b
HOME=; echo ~ ~/a "[$(echo ~)]"; HOME=/; echo ~/a; x=~:${u-~:~}; echo $x; echo x=~ ~:~ a[0]=~; readonly r=~/a; echo $r; a=(x=~); echo $a
touch 'a\' 'a\b' '*'; v='a\\*'; echo $v; v='a\*'; echo $v; echo a\\*; v='\*'; echo $v ${v}*
exec 3>&1; echo a >&3; exec 3>&3-; echo b >&3; : 4>&4; echo c 1>& 2; echo 2>&1 d; echo e 2 > f; cat f; echo \1>f; cat f; echo g >&1-
exec 3<f; echo $?; exec 3>f 4<nope; echo a >&3; echo $?
echo a 10>f >&10; cat f; echo b 3>&1 1>&2 2>&3 3>&-; { echo c >&4; } 4>&1; echo d {x}>f; echo e >&$x; cat f; echo {y} >g; cat g
x=0; echo a > f$((x++)); cat /dev/null > f$((x++)); echo $x; >g$((x++)); echo $x; ls; (: ) > h$((x++)); echo $x
f() { echo $1; } > o$((i++)); f a; f b; cat o0 o1; echo $(>n) $(<n <n) $(<o0; echo z) `<o0`; <o0; <o0 | cat
for x in a; do echo $x; done > f 2>&1; [[ a ]] > g; case a in a) echo c;; esac > h; cat f g h; > i echo a; cat i; a=1 > j b=2 printenv b; cat j
exit -1
f() { return ''; }; f; echo $?; (exit ''); echo $?; (exit -- 2); echo $?; (exit 2147483648); echo $?; f() { return 1 2; }; f; echo no
f() { echo a; }; f=1; unset -v f; f; function g() ( echo g ); g; h() if :; then echo h; fi; h; i() for x in 1; do echo $x; done; i; j() [[ a ]]; j; k() ((1)); k; a/b() { echo s; }; a/b; 1() { echo n; }; 1
echo $_; echo a b; echo $_; a=(1); echo "[$_]"; declare b=(1); echo $_; declare c=1; echo $_; ((1)); echo $_; : | :; echo $_; for i in z; do echo $_; done; eval ': q'; echo $_; { : r; }; echo $_; [[ s ]]; echo $_
echo ${PIPESTATUS[@]}; x=1; echo ${PIPESTATUS[@]}; if false; then :; fi; echo ${PIPESTATUS[@]}; case a in b);; esac; echo ${PIPESTATUS[@]}; f() { false | true; }; echo ${PIPESTATUS[@]}; f; echo ${PIPESTATUS[@]}; false & echo ${PIPESTATUS[@]}; wait
[[ a =~ ^(a)(b)?$ ]]; echo ${#BASH_REMATCH[@]}; [[ '{' =~ { ]]; echo $?; [[ a =~ * ]]; echo $?; [[ 'a|' =~ a\| ]]; echo $?; [[ '' =~ '' ]]; echo $?; [[ a =~ $e ]]; echo $?; [[ '\' =~ [\\] && ']' =~ \] && a+ =~ a"+" && '$' =~ \$ ]]; echo $?; [[ 1 =~ \d ]]; echo $?; [[ ! a =~ * ]]; echo $?; [[ $HOME =~ ~ ]]; echo $?
umask 0002; umask -p -S; umask u+x,; echo $?; umask ''; umask -- -w; umask; umask =; umask; umask 1 2; umask; umask 1234567; umask 07777; umask; umask a+X; umask g=u; umask +r-w; umask; umask -rwx
bash -c; echo $?
echo 'echo $0 $@' > s; bash s --help; bash - s; bash -- s -h; bash < s; bash /dev/stdin a < s; : > e; bash e; echo $?; bash -c ''; bash .
PS4='$LINENO:'; set -x; echo a; PS4=; echo b; unset PS4; echo c; PS4='é '; : $(: d); a+=1; declare -a b; [[ a =~ "b".c ]]; [ a ]; : '' $'\n' '\' "'" '#' a=b ~ '~'
set -x; f() { :; }; f a 2>/dev/null; { : b; } 2>&1; x=1 y=2 :; for ((i=0;i<1;i++)) do :; done; : $(echo c) `echo d`; a[1+1]=b; let a=1
f() { echo "${FUNCNAME[@]}|${BASH_SOURCE[@]}|${BASH_LINENO[@]}|$FUNCNAME"; }; echo 'f; echo "[${FUNCNAME[@]}]"' > s; . ./s; g() { . ./s; }; g; set -u; echo $BASH_SOURCE
eval 'f() { echo $LINENO; }'; f; eval 'break'; for i in 1 2; do eval 'break 2'; done; echo 'break' > s; for i in 1 2; do . ./s; echo $i; done; f() { eval 'return 3'; }; f; echo $?; : > e; false; . ./e; echo $?; source -- ./e
set -e; ! false; ! { false; echo a; }; x=$(false) || echo b; if (false; echo c); then :; fi; f() { set -e; false; echo d; }; set +e; f || :; (set -e; ! f; echo e); set +e; ! f; echo no
set -e; echo $(echo a; false; echo b); echo $(set -e; echo a; false; echo b); export x=$(false); for i in $(false); do :; done; case $(false) in *) ;; esac; cat <(false; echo p); false & wait; { false; echo q; } & wait; echo $(echo $-)
shopt -s nocasematch; case A in [a]) echo 1;; esac; [[ É == é ]]; echo $?; [[ A == [[:lower:]] ]]; echo $?; x=Aa; echo ${x//a/-} ${x^^a}
x=ß; echo ${x^^} ${x@U}; x=İǅ; echo ${x,,} ${x^^}; x=$'\xce'; echo ${#x}; x=$'a\xceb\xce\xbc'; echo ${#x} ${x: -1} | od -c
cat < <(echo a; exit 2); echo $?; wait $!; echo $?; echo a<(:)b; x=<(:); echo $x
x=(a 'b c'); declare -A m=([k]=v ['a b']=w); printf '[%s]' "${x[@]@A}" ${m[@]@A} "${x[@]@K}" "${m[@]@K}" ${x[*]@K} "${x@A}" "${x[1]@A}"
x=(a 'b c'); y="${x[@]@A}"; echo "$y"; echo "${x[@]@A}"
e=(); printf '[%s]' "${e[@]@a}" "${e@a}" "${e@Q}" "${u@a}" "${u[@]@a}" "${e[*]@a}"
x=1; (echo ${x@Z}); echo $?; echo ${u@Z}; echo "a${x@}"; echo no
read -t 0 x < /dev/null; echo $? ${x-unset}; read x <&-; echo $?; bash -c; echo $? a[0]=~ b+=~:~
[[ a b ]]; echo no
[[ ]]
[[ -z ]]
[[ a == b c ]]
[[ && ]]
<<<
false
[[ -f < ]]
echo no
>>>
<<<
shopt -s extglob
touch +; echo [+()]
>>>
<<<
echo a # a comment does not continue \
echo b
if true; then echo 'c
' #\
echo d; fi
>>>
<<<
shopt -s expand_aliases; alias left='{' sub='(' each='for i in' e=echo
left e a; e b; }
sub e c )
each 1 2; do e $i; done
>>>
set -e; readonly r; (exit 3) || r=1
f() { x=$(set -e; false; echo a); echo $?; (set -e; false); }; f
shopt -s inherit_errexit; set -e; f() { x=$(false; echo a); }; f
set -e; f() { false; }; eval f
set -e; f() { false; }; echo f > s; . ./s
set -e; x=1 eval false
declare -n r='a[1]'; a=(p q); [[ -v r ]]; echo $? $r
set -- -b -bx; for i in 1 2 3; do getopts b o; echo $o $OPTIND; OPTIND=2; done
declines x='a b'; printf '[%s]' $x$
