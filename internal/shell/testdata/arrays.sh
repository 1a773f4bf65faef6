# Arrays, attributes, scopes and name references.
a=(x 'y z' [5]=w v); printf '[%s]' "${a[@]}" ${a[*]} "${!a[@]}" ${#a[@]} ${#a[1]} ${#a} $a ${a[-1]} ${a[1+4]} "${a[@]:1:2}" "${a[@]: -2}" "${a[@]:7}"; declare -p a
a=(1 2); a+=(3 [9]=4 5); a[1]+=x; a+=y; a[-1]=z; unset 'a[2]'; declare -p a; unset 'a[-1]' 'a[99]'; declare -p a; unset 'a[@]'; declare -p a; unset a; declare -p a
s=x; echo ${s[0]} ${s[1]} ${s[@]} ${#s[@]} ${!s[@]}; s+=(y); declare -p s; t=x; t[2]=y; declare -p t; u=x; unset 'u[1]'; unset 'u[0]'; echo ${u-gone}
<<<
a=(1); echo "${a[-5]}" after
a[-5]=x; echo no
a[0]=(1); echo no
a[@]=1; echo no
unset 'a[-5]'; echo $?
>>>
a=(1 2); a=("${a[@]}" "${a[@]}"); i=0; b=([i++]=a [i++]=b [1]+=c); a[i++]=$i; declare -p a b i; c=(); declare -p c; declare -a d; declare -p d
declare -A m=([one]=1 [two]=2 ['a b']=3 ["x]"]=4 [é]=5 ['*']=6 [@]=7); declare -p m; echo ${!m[@]} ${m[@]} ${#m[@]} ${m[a b]} ${m['x]']}; k='a b'; unset 'm[$k]' "m[one]"; declare -p m
declare -A m; for i in {1..3000}; do m[k$i]=$i; done; echo ${!m[@]} | md5sum
declare -A m=(a 1 b); m+=([c]=3 [a]+=x); m=z; m[1+1]=y; k=q; m[$k]=1; ((m[$k]++, m[k]=5)); declare -p m; [[ -v m[q] ]] && echo $m
<<<
declare -A m
e=; m[$e]=1
echo "${m[$e]}" x
declare -a m; echo $?; a=(); declare -A a; echo $?
>>>
declare -i n=1+2; n+=4; n=n*2; declare -ia v=(1+1 2*3); v[1]+=1; declare -l l=ABC; l+=D; declare -u u; u=abc; declare -p n v l u; declare +i n; n+=1; echo $n
declare -i n; n=1+; echo no
<<<
readonly r=1; r=2; echo no
echo $?; r=3 true; echo $?; unset r; declare r=4; export r=5; readonly r=6; declare +r r; read r <<< 7; for r in 8; do :; done; ((r=9)); printf -v r 1; let r++; declare -p r
f() { local r=1; echo $? $r; }; f
readonly a=(1); a[0]=2
a+=(3)
>>>
x=g; f() { local x; echo ${x-unset}; x=l; g; echo $x; }; g() { echo $x; x=changed; }; f; echo $x
x=g; f() { local x=l; unset x; echo ${x-unset}; x=again; }; f; echo $x; u() { unset x; }; h() { local x=l; u; echo $x; }; h
f() { declare a=1; declare -g b=2; local b=3 c d=(1 2); declare -g b=4; echo $b; local; local -p b; typeset -i e=1+1; echo $e; }; f; echo ${a-unset} $b; local z
x='a b'; f() { local y=$x z="$x" w=*; export v=$x; echo "$y|$z|$w|$v"; local $x; local -p; }; f; d=declare; $d q=$x; echo $q
f() { local x=$(false); echo $?; local y; y=$(false); echo $?; }; f; declare 1a b-c=1 ''; echo $?; export 'a[1]=x'; unset -v 1a; unset 1a; echo $?
declare -a 'a=(1 "2 3")'; s='(4 5)'; declare -a b=$s; declare c=$s; declare 'd[2]=x' e[3]; declare -A 'm=([k]=v)'; declare -p a b c d e m
export a=1 b; c=2; export c; export -n a; declare -x d=3; printenv a b c d; export -p | grep ' [a-d]\>'; set -a; e=5; printenv e; f=(1); export f; printenv f
x=1 y=$x printenv x y; echo ${x-unset}; x=2; x+=3 printenv x; f() { echo $x; x=in; printenv x; }; x=t f; echo $x; x=5 eval 'echo $x'; x=6 :; echo $x
export x=g; f() { local x=l; printenv x; }; f; g() { local x; printenv x; }; g; y=1 z=$y; echo $z; x=t $e; echo $x
x=1; declare -n r=x; r=2; r+=3; echo $x $r ${!r} ${#r}; declare -p r; unset r; echo ${x-unset}; r=4; unset -n r; echo $x ${r-unset}
f() { local -n out=$1; out=(a b); out+=(c); out[0]=z; echo ${#out[@]} ${!out[@]}; }; f v; declare -p v; declare -n e='v[1]'; e=y; echo $e ${v[@]}
declare -n r; r=x; x=1; echo $r; declare +n r; echo $r; a=1 b=2; declare -n p; for p in a b; do echo $p; done; declare -n q=1; declare -n s=s; [[ -R p ]] && echo ref
declare -A m; declare -n r=m; r[k]=v; unset 'r[z]'; declare -p m; x=1; declare -n n=x; export n; readonly n; declare -p x n
f() { :; }; g() { :; }; declare -F; declare -F f nope; echo $?; unset f; declare -F; g=1; unset g; declare -F; unset -f g; declare -F; h() { :; }; readonly -f h; h() { :; }; unset -f h
x=$'a\tb' y='$"`\'; declare -p x y nope; declare -t z; declare -p z
declines declare -p
declines declare -n a=b b=a; echo $a
