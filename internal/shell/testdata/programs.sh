# Scripts, other shells, and programs that run programs.
bash -c 'echo $0 $1 $# $- $SHLVL; exit 3' a b; echo $?; bash -euo pipefail -c 'echo $-; false | true; echo no'; bash -c 'if'; echo $?; x=1; export y=2; bash -c 'echo $x$y'; /bin/bash -O extglob -c 'echo @(a)'
printf '#!/bin/bash\necho $0 "$@" $LINENO ${BASH_SOURCE[0]} $-\nf() { echo ${FUNCNAME[@]}; cd nope; }; f\necho $((1/0))\necho ${u?}' > s; ./s; echo $?; chmod +x s; ./s a; echo $?; bash s b; PATH=.:$PATH s; ./nope; echo $?; mkdir d; ./d; bash nope.sh; echo $?; ./s/x
printf '#!/usr/bin/env bash\necho a' > a; echo 'echo b $0' > b; printf '#!/bin/sh -e\nfalse; echo no' > c; printf '#!/bin/cat\nd' > d; chmod +x ?; ./a; ./b; ./c; ./d; printf 'echo a\nfi\n' > e; bash e; bash -n e; bash -n a; echo $?
echo 'echo $0 $1 $-; echo b' | bash -s a; bash <<< 'exit 4'; echo $?
f() { echo f $1; }; export -f f; bash -c 'f 1'; echo 2 | xargs -I{} bash -c 'f {}'; declare -F
sh -c 'echo "a\tb" -n; echo -e a; x=1; echo $((x+1)) ${x:+y} {a,b} $0; for i in 1 2; do [ $i = 1 ] && continue; printf "%s\n" $i; done; f() { local y=1; }; f; exit 3'; echo $?
env; env -i A=1 B=2 env; env -u HOME printenv HOME; echo $?; A=1 B=2 env | head -2; mkdir d; env -C d pwd; env A=1 bash -c 'echo $A'; env -i bash -c 'echo $PATH'
env
true; printenv SHLVL
(printenv SHLVL); echo $(printenv SHLVL); printenv SHLVL | cat; bash -c 'exec printenv SHLVL'; :
env echo -e 'a\101\0101\c' b; /bin/echo -n a; env printf '%s %d\n' a 1; env test a = a && env [ -d . ] && /usr/bin/true && ! env false
timeout 5 echo a; timeout 0.02 sleep 5; echo $?; timeout -k 1 1m bash -c 'exit 3'; echo $?; timeout --preserve-status 0.02 sleep 5; echo $?
printf 'a b\n"c d" e\\ f\n' | xargs printf '[%s]'; seq 5 | xargs -n 2; seq 3 | xargs -I{} echo '<{}>' {}; printf 'a b\0c\0' | xargs -0 -n1; printf 'a,,b' | xargs -d, printf '[%s]'; printf '1 2\n3 \n4\n\n5' | xargs -L1; xargs echo x < /dev/null; xargs -r echo y < /dev/null; printf '  a b \n\n' | xargs -i echo '[{}]'
echo a | xargs false; echo $?; echo a b | xargs -n1 bash -c 'exit 255'; echo $?; echo "a 'b" | xargs; echo $?; echo a | xargs -t echo; seq 50000 | xargs | awk '{ print NF }'; echo a > f; xargs -a f echo
mkdir d; touch d/a; find d -type f -exec echo {} \; -exec sh -c 'echo "$1"' _ {} \; ; find d -name a -exec printf '[%s]' {} +; find d -exec test -d {} \; -print
awk 'BEGIN { system("echo a"); "echo b" | getline x; print x | "tr b c"; close("tr b c"); print "d" > "f" }'; cat f
declines sh -c 'echo ${x//a/b}'
declines sh -c 'set -o pipefail'
declines echo cat | bash
declines bash -l -c true
declines echo a | xargs -P 4 echo
declines printf '#!/usr/bin/python3\n' > s; chmod +x s; ./s
timeout 0.0000000001 sleep 1; echo $?
printf 'sed -i s/2/3/ s\necho 2\n' > s; bash s; bash s
declines printf 'echo "echo 3" >> s\n' > s; bash s
declines mkdir a; cd a; rmdir ../a; bash -c pwd
LANGUAGE=de; cat nothing; cd nothing
declines env LANGUAGE=de cat nothing
declines export LANGUAGE=de; cd nothing
declines env LC_PAPER=en_US.UTF-8 grep -c '^.$' <<< é
env LC_PAPER=en_US.UTF-8 LC_ALL=C.UTF-8 grep -c '^.$' <<< é
declines _POSIX2_VERSION=200112 tail +2 f
declines seq 3 | TMPDIR=nothing tac
# awk and jq buffer otherwise than the real ones, which must not show in a file that is shared.
seq 3 > a; { jq -c '[.]'; wc -c; } < a; seq 3 | awk '{ system("echo " $1 " | cat") } 2 == $1 { exit }'; awk 'END { print NR > FILENAME }' a; cat a
declines seq 3 > a; { jq -n input; read x; } < a
declines seq 3000 | { awk '{ exit }'; wc -c; }
declines seq 3000 > a; awk 'NR == 1 { system("wc -c") }' < a
declines seq 3000 | { awk '{ exit }'; wc -c /dev/stdin; }
declines seq 3000 | { awk '{ exit }'; wc -c < /dev/stdin; }
declines seq 3000 | { awk '{ exit }' /dev/fd/0; wc -c; }
declines seq 3000 | { jq -n input /dev/fd/3 <&-; wc -c /dev/fd/3; } 3<&0
declines touch a b; seq 3000 | find a b -exec awk '{ print; exit }' \;
declines touch b; seq 3000 > a; find a b -exec awk '{ print; exit }' \; < a
declines seq 3000 > a; { awk '{ exit }'; echo x >&0; } <> a; wc -c a
seq 3000 > a; { awk '{ exit }'; wc -c /dev/stdin; } < a; seq 3 | { awk 1 /dev/fd/0; wc -c; }
# Bash reads a script as it goes, and leaves the rest to others.
declines printf 'exit\nrest\n' > s; { bash; cat; } < s
declines printf 'read x\nrest\necho $x\n' | bash /dev/stdin
declines printf 'read x <&3\nrest\necho $x\n' | bash 3<&0
declines printf 'echo "echo 3" >> s\n' > s; bash < s
echo '[ -f /dev/stdin ]; echo $?; wc -c /dev/stdin' > s; bash < s; bash; cat
mkdir h; HOME=h jq -n '[1] | length'; env -u HOME jq -n 2
declines mkdir h; echo 'def length: 42;' > h/.jq; HOME=h jq -n '[1] | length'
declines seq 3 > a; awk 1 a >> a
declines seq 3 > a; jq . < a >> a
declines seq 3 > a; awk '{ print > "./a" }' a
declines seq 3 > a; awk '{ print > "a" }' < a
seq 3 > a; seq 4 > b; { cmp - b; wc -c; } < a; { diff - b; wc -c; } < a
declines seq 3 > a; cmp - a < a
declines seq 3 > a; diff - a < a
declines seq 3 > a; seq 4 > b; cmp -s - b < a
declines seq 3 > a; seq 4 > b; diff -q - b < a
declines rm $'\U1FAE8'
rm $'a\u00ad'; touch $'a\u00ad\u00a0'; tar cf t a*; tar tf t
