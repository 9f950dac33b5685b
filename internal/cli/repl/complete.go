package repl

import (
	"context"
	"strings"
	"time"
)

// completionTimeout keeps Tab from hanging on a controller that is down.
const completionTimeout = time.Second

// complete lists the ways to finish the last word of typed. Head is the text
// before that word.
func (commands Commands) complete(ctx context.Context, typed string) (head string, endings []string) {
	start := strings.LastIndexAny(typed, blanks) + 1
	head, partial := typed[:start], strings.ToLower(typed[start:])
	for _, word := range commands.wordsAfter(ctx, Fields(head)) {
		if strings.EqualFold(word, partial) {
			// The word is whole, so a pasted tab must end it, whatever else begins so.
			return head, []string{word + " "}
		}
		if strings.HasPrefix(strings.ToLower(word), partial) {
			endings = append(endings, word+" ")
		}
	}
	return head, endings
}

func (commands Commands) wordsAfter(ctx context.Context, words []string) []string {
	if len(words) == 0 {
		return commands.names()
	}
	command, err := commands.find(words[0])
	if err != nil || command.Complete == nil || len(words[1:]) >= command.MaxArgs {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	return command.Complete(ctx, words[1:])
}

// OneOf completes an argument from a fixed list.
func OneOf(words ...string) func(context.Context, []string) []string {
	return func(context.Context, []string) []string { return words }
}
