package syntax

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Selector is a label selector: requirements that must all hold.
type Selector []requirement

type requirement struct {
	key   string
	holds func(value string, exists bool) bool
}

// Matches says whether the labels that label looks up meet every requirement.
func (s Selector) Matches(label func(key string) (string, bool)) bool {
	return !slices.ContainsFunc(s, func(r requirement) bool { return !r.holds(label(r.key)) })
}

// ParseSelector reads kubectl's syntax, such as "tier in (web,api),!legacy".
func ParseSelector(text string) (selector Selector, _ error) {
	p := parser{text: text, rest: strings.TrimSpace(text)}
	for p.rest != "" && p.err == nil {
		if len(selector) > 0 {
			p.expect(p.eat(","), "a comma or the end")
		}
		selector = append(selector, p.requirement())
	}
	return selector, p.err
}

// parser keeps its first error, and what it gives after that means nothing.
type parser struct {
	text string
	// What is left of text. It never starts with white space.
	rest string
	err  error
}

func (p *parser) requirement() requirement {
	if p.eat("!") {
		return requirement{p.key(), func(_ string, exists bool) bool { return !exists }}
	}
	key := p.key()
	among := func(wanted bool, values ...string) requirement {
		return requirement{key, func(value string, exists bool) bool { return (exists && slices.Contains(values, value)) == wanted }}
	}
	beyond := func(above bool) requirement {
		bound, err := strconv.ParseInt(p.word(), 10, 64)
		p.accept(err == nil && isName(p.word()), "a whole number")
		return requirement{key, func(value string, _ bool) bool {
			number, err := strconv.ParseInt(value, 10, 64)
			return err == nil && number != bound && (number > bound) == above
		}}
	}
	switch {
	case p.eat("==") || p.eat("="):
		return among(true, p.value())
	case p.eat("!="):
		return among(false, p.value())
	case p.eat(">"):
		return beyond(true)
	case p.eat("<"):
		return beyond(false)
	case p.word() == "in" && p.eat("in"):
		return among(true, p.set()...)
	case p.word() == "notin" && p.eat("notin"):
		return among(false, p.set()...)
	}
	p.expect(p.rest == "" || p.rest[0] == ',', "=, !=, in, notin, > or <")
	return requirement{key, func(_ string, exists bool) bool { return exists }}
}

func (p *parser) set() []string {
	p.expect(p.eat("("), "values in brackets, as in (a,b)")
	values := []string{p.value()}
	for p.eat(",") {
		values = append(values, p.value())
	}
	p.expect(p.eat(")"), "a comma or a closing bracket")
	return values
}

func (p *parser) key() string {
	valid := isName(p.word())
	if prefix, name, ok := strings.Cut(p.word(), "/"); ok {
		isPart := func(part string) bool { return part == strings.ToLower(part) && isWord(part, "-") }
		valid = isName(name) && len(prefix) <= 253 && !slices.ContainsFunc(strings.Split(prefix, "."), func(part string) bool { return !isPart(part) })
	}
	return p.accept(valid, "a label's key, such as app or example.com/tier")
}

func (p *parser) value() string {
	return p.accept(p.word() == "" || isName(p.word()), "a label's value: up to 63 letters, digits, -, _ and .")
}

// accept takes the next word.
func (p *parser) accept(valid bool, wanted string) string {
	p.expect(valid, wanted)
	word := p.word()
	p.eat(word)
	return word
}

func (p *parser) word() string {
	if end := strings.IndexFunc(p.rest, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("=!(),<>", r) }); end >= 0 {
		return p.rest[:end]
	}
	return p.rest
}

func (p *parser) eat(token string) bool {
	rest, found := strings.CutPrefix(p.rest, token)
	p.rest = strings.TrimSpace(rest)
	return found
}

func (p *parser) expect(found bool, wanted string) {
	if !found && p.err == nil {
		column := len(strings.TrimRightFunc(p.text, unicode.IsSpace)) - len(p.rest) + 1
		p.err = fmt.Errorf("bad label selector at character %d: expected %s", column, wanted)
	}
}

func isName(text string) bool { return len(text) <= 63 && isWord(text, "-_.") }

// isWord says whether text has only letters and digits, and marks between them.
func isWord(text, marks string) bool {
	isOdd := func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(marks, r)
	}
	return text != "" && strings.Trim(text, marks) == text && !strings.ContainsFunc(text, isOdd)
}
