package jq

import (
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/berth/berth/internal/tools/libm"
)

// on makes a function that fails on every kind but one.
func on[T any](compute func(T) value) func(value) (value, error) {
	return func(v value) (value, error) {
		if typed, ok := v.(T); ok {
			return compute(typed), nil
		}
		return nil, errUnworded
	}
}

func onStrings(compute func(a, b string) value) operation {
	return func(a, b value) (value, error) {
		if x, y, ok := both[string](a, b); ok {
			return compute(x, y), nil
		}
		return nil, errUnworded
	}
}

func exact(compute func(float64) float64) func(value) (value, error) {
	return on(func(n float64) value { return sure(compute(n), !math.IsNaN(compute(n))) })
}

func sure(result float64, ok bool) value {
	need(ok, "arithmetic whose result is in doubt")
	return result
}

func flipped(operate operation) operation {
	return func(a, b value) (value, error) { return operate(b, a) }
}

const isoTime = "2006-01-02T15:04:05Z"

// unaryFunctions take no argument.
var unaryFunctions = map[string]func(value) (value, error){
	"not":           func(v value) (value, error) { return !isTrue(v), nil },
	"type":          func(v value) (value, error) { return kindOf(v), nil },
	"tojson":        func(v value) (value, error) { return toJSON(v), nil },
	"tostring":      func(v value) (value, error) { return toText(v), nil },
	"infinite":      func(value) (value, error) { return math.Inf(1), nil },
	"now":           func(value) (value, error) { return float64(time.Now().UnixMicro()) / 1e6, nil },
	"keys":          func(v value) (value, error) { return keys(v, (*object).sortedKeys) },
	"keys_unsorted": func(v value) (value, error) { return keys(v, (*object).keys) },
	"flatten":       func(v value) (value, error) { return flatten(v, math.Inf(1)) },
	"length":        length,
	"add":           sum,
	"reverse":       reverse,
	"tonumber":      toNumber,
	"to_entries":    toEntries,
	"from_entries":  fromEntries,
	"implode":       implode,
	"transpose":     transpose,

	"fromjson":       on(parseJSON),
	"utf8bytelength": on(func(s string) value { return float64(len(s)) }),
	"ascii_downcase": on(func(s string) value { return shiftCase(s, 'A') }),
	"ascii_upcase":   on(func(s string) value { return shiftCase(s, 'a') }),
	"explode": on(func(s string) value {
		points := array{}
		for _, r := range s {
			points = append(points, float64(r))
		}
		return points
	}),

	"floor": exact(math.Floor), "ceil": exact(math.Ceil), "round": exact(math.Round), "trunc": exact(math.Trunc),
	"fabs": exact(math.Abs), "sqrt": exact(math.Sqrt),
	"log": on(func(n float64) value { return sure(libm.Log(n)) }),
	"exp": on(func(n float64) value { return sure(libm.Exp(n)) }),

	"todate": toDate, "todateiso8601": toDate, "fromdate": fromDate, "fromdateiso8601": fromDate,
}

// binaryFunctions take one argument, which is their second operand.
var binaryFunctions = map[string]operation{
	"has": has, "in": flipped(has), "contains": contains, "inside": flipped(contains),
	"join": join, "split": split, "flatten": flatten, "indices": indices,
	"index":      func(v, part value) (value, error) { return occurrence(v, part, 0) },
	"rindex":     func(v, part value) (value, error) { return occurrence(v, part, -1) },
	"startswith": onStrings(func(a, b string) value { return strings.HasPrefix(a, b) }),
	"endswith":   onStrings(func(a, b string) value { return strings.HasSuffix(a, b) }),
	"ltrimstr":   trimmer(strings.TrimPrefix),
	"rtrimstr":   trimmer(strings.TrimSuffix),
	"getpath": func(v, path value) (value, error) {
		if path, ok := path.(array); ok {
			return getPath(v, path)
		}
		return nil, errUnworded
	},
	"delpaths": func(v, paths value) (value, error) {
		list, ok := paths.(array)
		typed := make([]array, len(list))
		for i := 0; i < len(list) && ok; i++ {
			typed[i], ok = list[i].(array)
		}
		if !ok {
			return nil, errUnworded
		}
		return deletePaths(v, typed)
	},
}

func length(v value) (value, error) {
	switch v := v.(type) {
	case bool:
		return nil, failf("%s has no length", describe(v))
	case float64:
		return math.Abs(v), nil
	case string:
		return float64(utf8.RuneCountInString(v)), nil
	}
	list, _ := elements(v) // Null has none.
	return float64(len(list)), nil
}

func keys(v value, of func(*object) []string) (array, error) {
	switch v := v.(type) {
	case *object:
		return arrayOf(of(v)), nil
	case array:
		indexes := make(array, len(v))
		for i := range v {
			indexes[i] = float64(i)
		}
		return indexes, nil
	}
	return nil, failf("%s has no keys", describe(v))
}

func has(v, key value) (value, error) {
	o, isObject := v.(*object)
	list, isArray := v.(array)
	if name, ok := key.(string); ok && isObject {
		return o.has(name), nil
	} else if n, ok := key.(float64); ok && isArray {
		return toInt(n) >= 0 && toInt(n) < len(list), nil
	} else if v == nil {
		return false, nil
	}
	return nil, failf("Cannot check whether %s has a %s key", kindOf(v), kindOf(key))
}

func contains(a, b value) (value, error) {
	if rank(a) != rank(b) {
		return nil, errUnworded
	}
	return containsAt(a, b, 0), nil
}

func containsAt(a, b value, depth int) bool {
	if x, y, ok := both[string](a, b); ok {
		need(!strings.Contains(x, "\x00") && !strings.Contains(y, "\x00"), "contains on a NUL")
		return strings.Contains(x, y)
	} else if x, y, ok := both[array](a, b); ok {
		return !slices.ContainsFunc(y, func(part value) bool {
			return !slices.ContainsFunc(x, func(whole value) bool { return containsAt(whole, part, deeper(depth)) })
		})
	} else if x, y, ok := both[*object](a, b); ok {
		return !slices.ContainsFunc(y.keys(), func(key string) bool {
			return !x.has(key) || !containsAt(x.get(key), y.get(key), deeper(depth))
		})
	}
	return compare(a, b) == 0
}

// sum is add. It grows its total in place, so that it takes linear time.
func sum(v value) (value, error) {
	list, err := elements(v)
	var total value
	var text strings.Builder
	for i := 0; i < len(list) && err == nil; i++ {
		if x, y, ok := both[array](total, list[i]); ok {
			total = append(x, y...)
		} else if x, y, ok := both[*object](total, list[i]); ok {
			x.absorb(y)
		} else if y, ok := list[i].(string); ok && (total == nil || kindOf(total) == "string") {
			text.WriteString(y)
			total = text.String()
		} else if x, ok := list[i].(array); ok && total == nil {
			total = slices.Clip(x)
		} else if x, ok := list[i].(*object); ok && total == nil {
			total = x.clone()
		} else {
			total, err = add(total, list[i])
		}
	}
	return total, err
}

func reverse(v value) (value, error) {
	list, isArray := v.(array)
	if size, _ := length(v); !isArray && size != 0.0 {
		return nil, errUnworded
	}
	reversed := append(array{}, list...)
	slices.Reverse(reversed)
	return reversed, nil
}

func flatten(v, levels value) (value, error) {
	limit, ok := levels.(float64)
	need(ok && limit >= 0 && limit == math.Trunc(limit), "this depth for flatten")
	list, err := elements(v)
	return appendFlat(array{}, list, limit, 0), err
}

func appendFlat(flat, list array, limit float64, depth int) array {
	for _, v := range list {
		if inner, ok := v.(array); ok && float64(depth) < limit {
			flat = appendFlat(flat, inner, limit, deeper(depth))
		} else {
			flat = append(flat, v)
		}
	}
	return flat
}

func transpose(v value) (value, error) {
	rows, ok := v.(array)
	var columns []array
	for i := 0; i < len(rows) && ok; i++ {
		var row array
		row, ok = rows[i].(array)
		for j, cell := range row {
			if j == len(columns) {
				columns = append(columns, make(array, len(rows)))
			}
			columns[j][i] = cell
		}
	}
	need(ok, "transpose of something else than arrays")
	return arrayOf(columns), nil
}

func toEntries(v value) (value, error) {
	entries, err := keys(v, (*object).keys)
	values, _ := elements(v) // It fails only if keys did.
	for i, key := range entries {
		entries[i] = objectOf("key", key, "value", values[i])
	}
	return entries, err
}

func fromEntries(v value) (value, error) {
	entries, err := elements(v)
	result := newObject()
	for _, entry := range entries {
		o, isObject := entry.(*object)
		if !isObject {
			return nil, errUnworded
		}
		var key value
		for _, spelling := range []string{"key", "Key", "name", "Name"} {
			if !isTrue(key) {
				key = o.get(spelling)
			}
		}
		name, isText := key.(string)
		if !isText {
			return nil, errUnworded
		}
		if result.set(name, o.get("Value")); o.has("value") {
			result.set(name, o.get("value"))
		}
	}
	return result, err
}

func indices(v, part value) (value, error) {
	if text, sought, ok := both[string](v, part); ok {
		need(sought != "", "a search for the empty string")
		found := array{}
		for from := 0; ; from += len(sought) {
			i := strings.Index(text[from:], sought)
			if from += i; i < 0 {
				return found, nil
			}
			found = append(found, float64(from)) // jq 1.6 counts bytes here.
		}
	}
	if kindOf(v) == "array" && kindOf(part) != "array" {
		part = array{part}
	}
	need(kindOf(v) != "object" && kindOf(part) != "object", "indices of an object")
	return index(v, part)
}

func occurrence(v, part value, which float64) (value, error) {
	found, err := indices(v, part)
	if err != nil {
		return nil, err
	}
	return index(found, which)
}

func toDate(v value) (value, error) {
	seconds, ok := v.(float64)
	need(ok && seconds >= 0 && seconds < 1e11, "this time")
	return time.Unix(int64(seconds), 0).UTC().Format(isoTime), nil
}

func fromDate(v value) (value, error) {
	t, err := time.Parse(isoTime, toText(v))
	need(err == nil && t.Format(isoTime) == v && t.Unix() >= 0 && t.Unix() <= math.MaxInt32, "this date")
	return float64(t.Unix()), nil
}
