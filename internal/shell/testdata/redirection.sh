echo a > f; echo b >> f; cat < f; echo c 1>f 2>&1; cat f; > g; ls; echo d >| f; cat <> f; < nope; echo $?; echo a > nope/f; echo a > .; cat < .; echo a > ''
{ echo o; echo e >&2; } > f 2>&1; cat f; { echo o; echo e >&2; } 2>&1 > f; { echo e >&2; } &> f; echo x &>> f; echo y >& g; cat f g
exec 3> f 4>&3; echo a >&3; echo b >&4; exec 3>&- 4>&-; cat f; echo c >&3; exec 5< f; read x <&5; read -u 5 y; echo $x $y; exec 6<&5-; read <&5; echo a >&-; echo $?
exec {a}> f {b}< /dev/null; echo $((b - a)); echo x >&$a; exec {a}>&-; cat f
x='a b'; echo a > $x; echo a > $u; echo a > "$x"; touch f1; echo b > f*; cat f1; touch f2; echo a > f*; echo a > {1,2}; echo a 2>&x; x=7; echo a >&$x; cat <&x
set -C; echo a > f; echo b > f; echo $?; echo c >| f; echo d >> f; echo e > /dev/null; echo f &> f; cat f
echo a > /dev/stderr; echo b > /dev/stdout; echo c > /dev/fd/1; echo d | cat /dev/stdin; echo e | cat < /dev/stdin; { echo long; echo f > /dev/stdout; } > f; cat f; echo g > /dev/fd/9; read -n 1 < /dev/null
f() { echo a; } > g; f; cat g; for i in 1 2; do echo $i; done > h; while read l; do echo "<$l>"; done < h; if :; then echo x; fi >> h; ( cat ) < h; cat < nope; cat h > h; wc -c h
printf 'a\nb\nc\n' > f; { read x; head -1; cat; } < f; exec 3<> f; read <&3; echo X >&3; cat f; umask 077; > g; stat -c %a g
<<<
x=1; cat <<E; cat <<'F' <<-"G"
$x $(echo y) `echo z` \$x \\ \a "q" 'r' \" ${u:-"a"} ${u:-'b'} $((1+1)) a\
b
E
unused
F
		$x \
	G
cat <<E | tr a b &&
aaa
E
cat <<\E 3<<F /dev/fd/3 -
E
f
F
y=$(cat <<E
in ) '
E
); echo "$y"
f() { cat; } <<-E
	$x
	E
x=2; f
>>>
x='a  b'; cat <<< $x; cat <<< "$x"*; read a b <<< "$x"; echo $b; set -- 1 2; cat <<< "$@"; wc -c <<< ''
cat <(echo a) <(echo b); echo <(:) <(:); while read l; do echo $l; done < <(seq 2); echo c > >(tr c d); wait $!; f() { cat $1; }; f <(echo e); exec 3< <(echo g); cat <&3; . <(echo echo h)
echo a > /tmp/f; cat /tmp/f; rm /tmp/f
declines echo a > /dev/tty
# A here-document is a pipe if it fits one, else a file, and /dev/null if it is empty.
printf -v x %065535d; test -p /dev/stdin <<< "$x"; echo $?; test -f /dev/stdin <<< "0$x"; echo $?
x=$(seq 20000); wc <<< "$x"; { head -1; sed 1q; read l; echo $l; } <<< "$x"; exec 3<<< "$x"; wc -l /dev/fd/3 /dev/fd/3; tail -1 <&3
<<<
test -c /dev/stdin <<E
E
>>>
declines echo a > f; chmod u+s f; echo b >> f
echo a > f; chmod 6755 f; cp f g; cp -p f h; tar cf t f; mv f i; tar xf t; stat -c %a f g h i
declines echo a > f; chmod u+s f; sed -i s/a/b/ f
