# Quoting, splitting, braces, tildes and pathnames.
printf '[%s]' a\ b "c d"'e f' '' "" $'\t\x41\101\u00e9\cA\e\'\"\?\z' $"x" "\a\$\"\\" \\ $ "$" a$ $%
echo $'a\0b' $'\x' $'\u' $'\c' $'\xfg' $'\1234' $'\U0001F600' $'\c?' $'\ud800' | od -c
x=' a  b '; printf '[%s]' $x "$x" 1$x 1${x}2 ""$x"" $x$x
IFS=:; x=':a::b:'; printf '[%s]' $x 1$x ${x}2 a:b
IFS=' :'; for x in 'a : b' ' :a' 'a: :b' 'a :' ': :' ' '; do printf '[%s]' $x; echo; done
IFS=; x='a b'; set -- 'c d' '' e; printf '[%s]' $x $* $@ "$*" "$@" -$*-
unset IFS; set -- 'c d' '' e; printf '[%s]' $* "$*"; x=$* y=$@; echo "$x|$y"
IFS=x; set -- '' '' a ''; printf '[%s]' $* / $@ / =$@= / "$*"; x=$* y=$@; echo "$x|$y"
set --; f() { echo $#; }; f "$@"; f "$@"""; f "$x$@"; f "$*"; f "${@}${@}"; f "${a[@]}"; f "${x:-"$@"}"; f ${x:-"$@"}; f "${x+"$@"}"; f ${1+"$@"}
set -- '' ''; f() { echo $#; }; f "$@"; f $@; f "${@:-x}"; f "${@:+x}"; f ${x:-"$@"}; f "${@:2}"
IFS='\'; x='a\b'; printf '[%s]' $x; IFS='*'; x='a*b'; printf '[%s]' $x
IFS=1; printf '[%s]' $((212)) ${#IFS} $(echo 313)
IFS=$'\r'; x=$'\r\ra\r\rb\r'; printf '[%s]' $x
echo {a,b}{1,2} {a,{b,c}d}e {,a} a{,} {a} {} {a,b {a\,b} {"a,b"} {'a',"b"} \{a,b} {a,b\} {{a,b}} {a}{b,c} {a},b} }{a,b}
echo {1..3} {3..1} {-2..2..2} {1..8..-3} {01..10..4} {-01..1} {a..e..2} {E..A} {1..a} {1...3} {1..2..0} {+1..2} {1..2}{a..b} {a..b..c} {..} {1..}
a=A; a_c=X; echo {$a,b}_{c,d} {${a},b} {$(echo 1,2),3} {$((1,2)),4} "${a}"{1,2} ${x:-{a,b}} {~,~/a} x={a,b}
x={a,b}; echo $x; y=({a,b}c); echo ${y[@]}; export z={1,2}; echo $z; set +B; echo {a,b}
echo ~ ~/a "~" \~ ~"/a" a~ a=~ a=b:~ --a=~ a:~ ${x:-~} "${x:-~}" ~+ ~-; x=~:~/b:a~; echo $x; cd .; echo ~-
HOME='a  *'; printf '[%s]' ~ ~/x; x=${u:-~:~}; echo "$x"; [[ ~ == "$HOME" ]] && cat <<< ~
f() { local x=a:~; export y=~/b; echo $x $y; }; f; a=(~ [3]=~/x b=~); echo ${a[@]}
touch a.c b.c .h 'x y' B; mkdir d; touch d/e; echo * .* *.c ?.c [ab].c [!a].c [^a].c [[:upper:]] */ */* d/../*.c ./*.c nope* "*".c \*.c [ [] [a
touch a b; x='*'; echo $x "$x"; set -f; echo $x *; set +f; x='\*'; echo $x; x='\a*'; echo $x; x='[a'; echo $x]
shopt -s nullglob; echo a nope* b [; shopt -s dotglob; touch .a; echo *; shopt -s nocaseglob; touch Ab; echo a*
<<<
shopt -s failglob; echo nope*; echo same line
echo $?; for x in nope*; do :; done
a=(nope*)
echo $?
>>>
mkdir -p a/b/c .h; touch a/x.c a/b/y.c z.c .h/i.c; shopt -s globstar; echo **; echo **/; echo **/*.c; echo a/**; echo a/**/; echo a/**/*.c; echo **/b; echo a**; echo ./**/*.c
mkdir d; ln -s d l; ln -s nope broken; touch d/f; echo */ */f * b*n; shopt -u globskipdots; echo .*
touch ./- ] ! 'a-c' b; echo [-] []] [!!] [\!] [a"-"c] [a-c] ["!"b] [b-a] [[:punct:]]
touch a.c a.h .b; mkdir d; touch d/x.c; GLOBIGNORE='*.c:d'; echo * */*; GLOBIGNORE='*'; echo *; unset GLOBIGNORE; echo *
<<<
shopt -s extglob
touch ab abab a.c b.h .x; echo @(a|b).* !(*.c) +(ab) *(ab).c ?(a)b* !(a*|b*) @(nope) a@("*") !(ab)
x=aabbc; echo ${x##+(a)} ${x%%*(b|c)} ${x//@(a|c)/-} ${x/+(a|b)/-} ${x#?(a)} ${x//+(b)}
case foo.py in *.@(py|sh)) echo 1;; esac; case '' in *(a)) echo 2;; esac; case a in !(a)) echo 3;; esac
>>>
touch é ab; echo ? ??; LC_ALL=C; echo ? ??
x=$(printf 'a\n\n\n'); echo "[$x]" "$(echo "a  b")" $(echo 'a  b') `echo a\`echo b\`` "`echo \"a\"`" `echo \\$x` `echo \\\\`
echo $(case a in a) echo b;; esac) $( (echo c) ) $((echo d) ) $(echo ')')
x=$(printf 'a\0b'); echo $x; echo a > f; echo $(< f) "$(<f)"; echo $(< nope) $?; false; echo $() $?
echo a$'\r'b é$'\xff' | od -c; x=$'\xff\xfe'; echo ${#x} ${x:1} ${x#?} | od -c
<<<
echo a\
b "c\
d" 'e\
f' # comment \
echo x#y $# ${#}
>>>
declines echo {1..3..-9223372036854775808}
declines echo {-9223372036854775807..9223372036854775807..9223372036854775807}
printf '%q\n' $'\U1FAE8' $'\U1FAE0' # Debian 12 knows only the second.
