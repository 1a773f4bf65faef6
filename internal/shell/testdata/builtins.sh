echo -n a; echo -e 'a\tb\0101\x41\u00e9\q\101\' -n; echo -E 'a\n'; echo -ne 'a\cb' c; echo -x -- -; echo -- a; echo -e '\x' '\08' '\e'; shopt -s xpg_echo; echo 'a\tb'
printf '%s-%s\n' a b c; printf '%5s|%-5s|%.2s|%*s|%-*.*s|%05s|%c|%%\n' a b cde 3 f 4 1 gh i jk; printf 'a\n' b; printf '%s %d\n'; printf -- '-\n'; printf; printf -x
printf '%d %i %5d %-5d| %05d %+d % d %.3d %x %X %#x %o %#o %u %ld %.0d|\n' 1 -2 3 4 -5 6 7 8 255 255 255 8 8 -1 9 0; printf '%d ' 0x1f 010 "'a" '"é' "'" '' ' 1' +1
printf '%d\n' a 1a 08 0xg '1 ' 1.5 - 99999999999999999999 -99999999999999999999; echo $?; printf '%u\n' 18446744073709551616 -18446744073709551615
printf '%f %.2f %.0f %e %E %g %G %g %10.3f %-8.1f| %+.1f %08.2f %#.0f %.20f %g\n' 1 2.675 2.5 1234.5 0.00012 100000 1e-10 1234567 3.14159 2 1 -1.5 3 0.1 0; printf '%f\n' x 1x .5 5. -0 1e
printf '%b|' 'a\tb' '\0101' '\101' '\x41' '\"' '\' 'a\cb' c; printf '\101\0101\x41\u00e9\"\?\q\c\n'; printf '\x'; printf '%5b|%.1b' a 'bc'
printf '%q ' a 'a b' '' "it's" $'\n' '~' 'a~' '#' 'a=b' é $'\xff' 'a,b' '*' '!'; printf '%6q|' 'a b'; printf '%z'; printf 'a%'; printf '%5%'; printf '%y' a; echo $?
printf -v x '%s-' a b; printf -v 'a[1]' %d 5; printf -v e ''; declare -p x a e; printf -v 1 a; echo $?; printf '%(%F %T %s %j)T|%12(%Y)T\n' 86400 0
read a b <<< ' 1  2  3 '; echo "[$a][$b]"; read <<< ' a\ b '; echo "[$REPLY]"; read -r a <<< ' a\b '; echo "[$a]"; read a b c <<< 'x\ y z'; echo "[$a][$b][$c]"; printf 'a\\\nb\n' | { read a; echo $a; }
IFS=: read a b <<< 'x:y:'; echo "[$b]"; IFS=: read a b <<< 'x:y::'; echo "[$b]"; IFS=: read -a v <<< ':a::b:'; declare -p v; IFS= read a <<< ' a '; echo "[$a]"; IFS=', ' read a b c <<< 'a , b,,c'; echo "[$a][$b][$c]"
printf abc | { read a; echo $? $a; read a; echo $? "[$a]"; }; printf 'aébc\n' | { read -n 2 a; read -N 3 b; echo "$a|$b"; }; printf 'a,b\0c' | { read -d , a; read -d '' b; echo $a $b; }; read -n 0 a; echo $?; read -p prompt -s -t 5 a <<< x; echo $a
read 1a; read -n x; read -u 9; read -u x; read -Z; read -d; read a < .; echo $?; sleep 0.2 | { read -t 0.02; echo $?; }
mapfile a <<< $'1\n2'; mapfile -t -s 1 -n 2 b < <(seq 5); c=(x y z); readarray -t -O 1 c <<< q; printf 'a:b' | { mapfile -d : -t; declare -p MAPFILE; }; declare -p a b c; mapfile -n x; mapfile 1a
while getopts ab:c o -a -b x -cby -z -b; do echo "$o ${OPTARG-unset} $OPTIND"; done; echo $o $OPTIND; OPTIND=1; while getopts :b: o -z -b; do echo "$o $OPTARG"; done; getopts; OPTIND=1; getopts a o -- -a; echo $? $OPTIND
f() { local OPTIND; while getopts ab o; do echo $o; done; shift $((OPTIND-1)); echo "$@"; }; f -ab c; f -b - d; set -- -a; OPTERR=0; getopts b o; echo $o; OPTIND=9; getopts a o; echo $OPTIND
t() { test "$@"; echo -n "$? "; }; t; t ''; t -n; t ! ''; t -z ''; t a = a; t a == b; t a != b; t a '<' b; t 1 -lt 2; t ' 1 ' -eq +1; t '(' a ')'; t ! a = b; t a -a ''; t a -o ''; t ! = !; t -n = -n; t a = a -a '(' b = c -o 1 ')'; t ! ! a; t '(' -z a ')'; t -v HOME; t -o errexit; t -t 1
[ a; [ a b ]; [ a b c ]; [ a -eq 1 ]; [ 1 -eq 0x1 ]; [ a = a b ]; [ a = a -a ]; [ '(' a = a ]; test '(' a = a -a b; [ a = a -x b ]; [ -q a ]; [ '' -gt 1 ]; echo $?
touch f; echo a > g; chmod 4755 g; mkdir d; ln -s f l; ln -s x b; for o in e f d s x r w L h p c u k O; do for p in f g d l b nope /dev/null ''; do [ -$o "$p" ]; echo -n $?; done; echo; done; touch -d 2020-01-01 f; [ g -nt f -a f -ot g -a l -ef f -a f -nt nope ]; echo $?
t() { echo -n "$? "; }; x='a b'; [[ $x == a* ]]; t; [[ $x == "a*" ]]; t; [[ $x ]]; t; [[ ! $u ]]; t; [[ a < b && ( b > c || -n $x ) ]]; t; [[ a || '' && '' ]]; t; [[ ! a || a ]]; t; [[ 1+1 -eq 2 ]]; t; [[ 010 -eq 8 ]]; t; [[ ab == @(a|ab) ]]; t; [[ -v x ]]; t; [[ a != [ab] ]]; t; shopt -s nocasematch; [[ A == a && A =~ a ]]; t
[[ 'ab 12' =~ ^([a-z]+)\ ([0-9]+)(x)?$ ]]; declare -p BASH_REMATCH; r='a.c'; [[ abc =~ $r ]]; echo $?; [[ abc =~ "$r" ]]; echo $? ${#BASH_REMATCH[@]}; [[ a =~ (a|b c) ]]; echo $?; r='('; [[ a =~ $r ]]; echo $?; [[ . =~ ["."] && - =~ [a\-z] ]]; echo $?; [[ 'a b' =~ a[[:space:]]b|c ]]; echo $?
mkdir -p a/b; ln -s a/b l; cd l; pwd; pwd -P; echo $PWD $OLDPWD; cd ..; pwd; cd -P l; pwd; cd -; cd nope; cd a b; touch f; cd f; cd nope/..; cd ''; CDPATH=a; cd b; HOME=/workspace/a; cd; pwd; unset HOME OLDPWD; cd; cd -; /bin/pwd
mkdir a b; pushd a; pushd ../b; dirs -v; echo ${DIRSTACK[1]}; pushd; popd; HOME=/workspace; dirs; dirs -l -p; popd; popd; pushd nope; pushd
umask; umask -S; umask -p; umask 027; umask; umask u=rw,g+w,o-r; umask; umask a=; umask -S 1; umask 8; umask u; umask u=z; mkdir d; stat -c %a d
f() { :; }; type -t f cd if; type cd if; command -v f cd if; command -V cd; echo() { printf no; }; command echo a; builtin echo b; builtin nope; command; PATH=/workspace; type nope; command -v nope; type -t nope; nope; hash
<<<
f() { x=1 a=(1  2); if a; then b; elif c; then d > f 2>&1; else e & fi; for i in 1 "2"; do g | h && ! i; done
while j; do k; done; case $x in a|b) l;; *) m; n;& esac; ( o; p ); { q; } < r; [[ a && -f b ]]; ((1+ 2)); g() ( s ); echo $(t u); }
declare -f f; type f
>>>
declines type ls
declines ulimit -n
declines printf %a 1
