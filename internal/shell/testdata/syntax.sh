# Syntax errors, and where the parser needs help.
echo a; )
echo (
echo a (b)
if true; then
for x in a b; do
{ echo a }
echo a |
echo a &&
| echo
;
echo a;;
echo a & ;
fi
done
}
then
echo >
echo > ; echo
echo "a
echo 'a
echo `a
case a in
f() {
declines while; do :; done
if true; then fi
( )
<<<
echo first
echo second; fi
echo third
>>>
<<<
echo first
if true; then
  echo "it's
fi
>>>
<<<
cat <<E
no end $HOME
>>>
echo `if`; echo $?
echo a=(1)
declare a+ 2>&1; echo $(( 1 + (2 * 3) )) $((a[1 + 1])); ((x = 1 $op)); a[1 + 1]=x; echo ${a[2]}
printf 'echo a\r\necho b\r\n' > s; bash s | od -c
echo a=1 if then { } ! [[ ]] time; x=1 y=2; echo done
declines coproc cat
declines echo @(a)
