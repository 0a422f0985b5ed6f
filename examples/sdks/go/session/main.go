// Has an agent write an invoice, with a mounted file, a custom tool and commands that need approval.
//
//	CUTTLE_URL=http://127.0.0.1:4747 CUTTLE_API_KEY=... go run ./session
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"example/strict"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
)

func main() {
	ctx := context.Background()
	// These two options are all that is particular to Cuttle.
	beta := anthropic.NewClient(option.WithBaseURL(os.Getenv("CUTTLE_URL")), option.WithAPIKey(os.Getenv("CUTTLE_API_KEY"))).Beta

	toolset := anthropic.BetaManagedAgentsAgentToolset20260401Params{Type: "agent_toolset_20260401"}
	toolset.DefaultConfig.PermissionPolicy.OfAlwaysAsk = &anthropic.BetaManagedAgentsAlwaysAskPolicyParam{Type: "always_ask"}
	getPrice := anthropic.BetaManagedAgentsCustomToolParams{
		Type:        "custom",
		Name:        "get_price",
		Description: "Gives a teapot's price.",
		InputSchema: anthropic.BetaManagedAgentsCustomToolInputSchemaParam{Type: "object"},
	}
	agent := strict.Must(beta.Agents.New(ctx, anthropic.BetaAgentNewParams{
		Name:  "Clerk",
		Model: anthropic.BetaManagedAgentsModelConfigParams{ID: "claude-sonnet-5-6"},
		Tools: []anthropic.BetaAgentNewParamsToolUnion{{OfAgentToolset20260401: &toolset}, {OfCustom: &getPrice}},
	}))
	environment := strict.Must(beta.Environments.New(ctx, anthropic.BetaEnvironmentNewParams{Name: "Office"}))
	order := strict.Must(beta.Files.Upload(ctx, anthropic.BetaFileUploadParams{
		File: anthropic.File(strings.NewReader("3 teapots"), "order.txt", "text/plain"),
	}))
	session := strict.Must(beta.Sessions.New(ctx, anthropic.BetaSessionNewParams{
		Agent:         anthropic.BetaSessionNewParamsAgentUnion{OfString: anthropic.String(agent.ID)},
		EnvironmentID: environment.ID,
		Resources: []anthropic.BetaSessionNewParamsResourceUnion{{OfFile: &anthropic.BetaManagedAgentsFileResourceParams{
			Type: "file", FileID: order.ID, MountPath: anthropic.String("/order.txt"),
		}}},
	}))
	fmt.Println("Session:", session.ID)

	type Event = anthropic.BetaManagedAgentsEventParamsUnion
	send := func(event Event) {
		strict.Must(beta.Sessions.Events.Send(ctx, session.ID, anthropic.BetaSessionEventSendParams{Events: []Event{event}}))
	}

	// Open the stream first, so that it misses nothing.
	stream := beta.Sessions.Events.StreamEvents(ctx, session.ID, anthropic.BetaSessionEventStreamParams{
		EventDeltas: []anthropic.BetaManagedAgentsDeltaType{"agent.message"},
	})
	defer stream.Close()
	task := text("Write an invoice for /mnt/session/uploads/order.txt to /mnt/session/outputs/invoice.txt.")
	send(Event{OfUserMessage: &anthropic.BetaManagedAgentsUserMessageEventParams{
		Type:    "user.message",
		Content: []anthropic.BetaManagedAgentsUserMessageEventParamsContentUnion{{OfText: task}},
	}})
	for event := range strict.Each(stream) {
		fmt.Println("Streamed:", event.Type)
		if event.Type == "agent.tool_use" && event.EvaluatedPermission == "ask" {
			send(Event{OfUserToolConfirmation: &anthropic.BetaManagedAgentsUserToolConfirmationEventParams{
				Type: "user.tool_confirmation", ToolUseID: event.ID, Result: "allow",
			}})
		} else if event.Type == "agent.custom_tool_use" {
			send(Event{OfUserCustomToolResult: &anthropic.BetaManagedAgentsUserCustomToolResultEventParams{
				Type:            "user.custom_tool_result",
				CustomToolUseID: event.ID,
				Content:         []anthropic.BetaManagedAgentsUserCustomToolResultEventParamsContentUnion{{OfText: text("12 euros")}},
			}})
		} else if event.Type == "session.status_idle" && event.StopReason.Type != "requires_action" {
			break
		}
	}

	// The loop fetches each page when it needs it.
	events := beta.Sessions.Events.ListAutoPaging(ctx, session.ID, anthropic.BetaSessionEventListParams{Limit: anthropic.Int(5)})
	for event := range strict.Each(events) {
		fmt.Println("Listed:", event.Type)
	}

	files := beta.Files.ListAutoPaging(ctx, anthropic.BetaFileListParams{ScopeID: anthropic.String(session.ID)})
	for file := range strict.Each(files) {
		if file.Downloadable {
			body := strict.Must(beta.Files.Download(ctx, file.ID, anthropic.BetaFileDownloadParams{})).Body
			fmt.Println("Delivered:", file.Filename, string(strict.Must(io.ReadAll(body))))
			body.Close()
		}
	}

	var refusal *anthropic.Error
	if _, err := beta.Sessions.Get(ctx, "sesn_missing", anthropic.BetaSessionGetParams{}); errors.As(err, &refusal) {
		fmt.Println("Refused:", refusal.StatusCode, refusal.Type())
	}
}

func text(words string) *anthropic.BetaManagedAgentsTextBlockParam {
	return &anthropic.BetaManagedAgentsTextBlockParam{Type: "text", Text: words}
}
