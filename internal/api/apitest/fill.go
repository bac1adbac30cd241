package apitest

import (
	"encoding/json"
	"hash/crc32"
	"reflect"
	"time"
)

// Filled returns a T with no exported field left zero. A field's value follows
// from its name, so two types with the same fields are filled alike.
func Filled[T any]() (value T) {
	fill(reflect.ValueOf(&value).Elem(), "")
	return value
}

func fill(v reflect.Value, path string) {
	number := crc32.ChecksumIEEE([]byte(path))%60000 | 1
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(int64(number), 0).UTC()))
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte("{}"))
	case v.CanInt():
		v.SetInt(int64(number))
	case v.CanUint():
		v.SetUint(uint64(number))
	default:
		fillByKind(v, path)
	}
}

func fillByKind(v reflect.Value, path string) {
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(true)
	case reflect.String:
		v.SetString(path)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), path)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), path)
	case reflect.Array:
		fill(v.Index(0), path)
	case reflect.Map:
		key, item := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, path)
		fill(item, path)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, item)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Anonymous {
				fill(value, path)
			} else if field.IsExported() {
				fill(value, path+"."+field.Name)
			}
		}
	default:
		panic("apitest cannot fill a " + v.Type().String())
	}
}
