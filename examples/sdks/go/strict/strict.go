// Package strict ends the program at an error, or at a response that does not fit its type.
// The SDK never rejects a response: it notes what was wrong with each field, in the struct's JSON field.
package strict

import (
	"log"
	"reflect"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/packages/respjson"
)

// Must gives the response of a call.
func Must[T any](response T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	check(reflect.ValueOf(response))
	return response
}

// Items is a stream, or a list that fetches its pages.
type Items[T any] interface {
	Next() bool
	Current() T
	Err() error
}

// Each lets a for loop range over the items.
func Each[T any](items Items[T]) func(func(T) bool) {
	return func(yield func(T) bool) {
		for items.Next() {
			if !yield(Must(items.Current(), nil)) {
				return
			}
		}
		if err := items.Err(); err != nil {
			log.Fatal(err)
		}
	}
}

func check(value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer, reflect.Interface:
		check(value.Elem())
	case reflect.Slice:
		for index := range value.Len() {
			check(value.Index(index))
		}
	case reflect.Struct:
		if asVariant := value.MethodByName("AsAny"); asVariant.IsValid() {
			variant := asVariant.Call(nil)[0]
			if variant.IsNil() {
				log.Fatalf("%s has no variant of type %v", value.Type(), value.FieldByName("Type"))
			}
			check(variant)
		} else if notes := value.FieldByName("JSON"); notes.IsValid() {
			checkFields(value, notes)
		}
	}
}

func checkFields(value, notes reflect.Value) {
	for _, field := range reflect.VisibleFields(value.Type()) {
		if !field.IsExported() || field.Name == "ExtraFields" || !notes.FieldByName(field.Name).IsValid() {
			continue
		}
		note := notes.FieldByName(field.Name).Interface().(respjson.Field)
		switch {
		case note.Valid():
			check(value.FieldByIndex(field.Index))
		case note.Raw() == respjson.Null: // The tags do not say which required fields may be null.
		case note.Raw() != respjson.Omitted:
			log.Fatalf("%s.%s cannot be %s", value.Type(), field.Name, note.Raw())
		case strings.Contains(field.Tag.Get("api"), "required"):
			log.Fatalf("%s.%s is missing", value.Type(), field.Name)
		}
	}
}
