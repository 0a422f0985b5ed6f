// Makes one of each other resource and reads it back, then reads every agent, environment and session.
//
//	CUTTLE_URL=http://127.0.0.1:4747 CUTTLE_API_KEY=... go run ./resources
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"example/strict"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
)

var (
	ctx  = context.Background()
	beta = anthropic.NewClient(option.WithBaseURL(os.Getenv("CUTTLE_URL")), option.WithAPIKey(os.Getenv("CUTTLE_API_KEY"))).Beta
)

func main() {
	files()
	vaults()
	memory()
	skills()
	deployments()
	inventory()
}

func files() {
	upload := func(file io.Reader) *anthropic.BetaFileMetadata {
		return strict.Must(beta.Files.Upload(ctx, anthropic.BetaFileUploadParams{File: file}))
	}
	fmt.Println("File:", upload(anthropic.File(strings.NewReader("Menu"), "café.txt", "text/plain")).Filename)
	fmt.Println("Unnamed file:", upload(strings.NewReader("Menu")).SizeBytes)
}

func vaults() {
	vault := strict.Must(beta.Vaults.New(ctx, anthropic.BetaVaultNewParams{DisplayName: "Shop"}))
	strict.Must(beta.Vaults.Credentials.New(ctx, vault.ID, anthropic.BetaVaultCredentialNewParams{
		Auth: anthropic.BetaVaultCredentialNewParamsAuthUnion{OfStaticBearer: &anthropic.BetaManagedAgentsStaticBearerCreateParams{
			Type: "static_bearer", MCPServerURL: "https://mcp.example.com/", Token: "a-token",
		}},
	}))
	fmt.Println("Vault:", strict.Must(beta.Vaults.Get(ctx, vault.ID, anthropic.BetaVaultGetParams{})).DisplayName)
	for credential := range strict.Each(beta.Vaults.Credentials.ListAutoPaging(ctx, vault.ID, anthropic.BetaVaultCredentialListParams{})) {
		fmt.Println("Credential:", credential.Auth.MCPServerURL)
	}
}

func memory() {
	stores := beta.MemoryStores
	store := strict.Must(stores.New(ctx, anthropic.BetaMemoryStoreNewParams{Name: "Notes"}))
	memory := strict.Must(stores.Memories.New(ctx, store.ID, anthropic.BetaMemoryStoreMemoryNewParams{
		Path: "/tea.md", Content: anthropic.String("Green"),
	}))
	fmt.Println("Memory store:", strict.Must(stores.Get(ctx, store.ID, anthropic.BetaMemoryStoreGetParams{})).Name)
	memory = strict.Must(stores.Memories.Get(ctx, memory.ID, anthropic.BetaMemoryStoreMemoryGetParams{MemoryStoreID: store.ID}))
	fmt.Println("Memory:", memory.Content)
	for version := range strict.Each(stores.MemoryVersions.ListAutoPaging(ctx, store.ID, anthropic.BetaMemoryStoreMemoryVersionListParams{})) {
		fmt.Println("Memory version:", version.Operation)
	}
}

func skills() {
	instructions := strings.NewReader("---\nname: brew\ndescription: Brews tea.\n---\n")
	skill := strict.Must(beta.Skills.New(ctx, anthropic.BetaSkillNewParams{
		Files: []io.Reader{anthropic.File(instructions, "brew/SKILL.md", "text/markdown")},
	}))
	skill = strict.Must(beta.Skills.Get(ctx, skill.ID, anthropic.BetaSkillGetParams{}))
	for version := range strict.Each(beta.Skills.Versions.ListAutoPaging(ctx, skill.ID, anthropic.BetaSkillVersionListParams{})) {
		fmt.Println("Skill version:", version.Name)
	}
}

func deployments() {
	agent := strict.Must(beta.Agents.New(ctx, anthropic.BetaAgentNewParams{
		Name: "Greeter", Model: anthropic.BetaManagedAgentsModelConfigParams{ID: "claude-sonnet-5-6"},
	}))
	environment := strict.Must(beta.Environments.New(ctx, anthropic.BetaEnvironmentNewParams{
		Name: "Shop", Config: anthropic.BetaEnvironmentNewParamsConfigUnion{OfSelfHosted: &anthropic.BetaSelfHostedConfigParams{}},
	}))
	hello := anthropic.BetaManagedAgentsUserMessageEventParams{
		Type: "user.message",
		Content: []anthropic.BetaManagedAgentsUserMessageEventParamsContentUnion{
			{OfText: &anthropic.BetaManagedAgentsTextBlockParam{Type: "text", Text: "Say hello."}},
		},
	}
	deployment := strict.Must(beta.Deployments.New(ctx, anthropic.BetaDeploymentNewParams{
		Name:          "Mornings",
		Agent:         anthropic.BetaDeploymentNewParamsAgentUnion{OfString: anthropic.String(agent.ID)},
		EnvironmentID: environment.ID,
		Schedule:      anthropic.BetaManagedAgentsScheduleParams{Type: "cron", Expression: "0 9 * * *", Timezone: "Europe/Oslo"},
		InitialEvents: []anthropic.BetaManagedAgentsDeploymentInitialEventParamsUnion{{OfUserMessage: &hello}},
	}))
	run := strict.Must(beta.Deployments.Run(ctx, deployment.ID, anthropic.BetaDeploymentRunParams{}))
	run = strict.Must(beta.DeploymentRuns.Get(ctx, run.ID, anthropic.BetaDeploymentRunGetParams{}))
	fmt.Println("Deployment:", strict.Must(beta.Deployments.Archive(ctx, run.DeploymentID, anthropic.BetaDeploymentArchiveParams{})).Name)

	queue := beta.Environments.Work
	fmt.Println("Work queue:", strict.Must(queue.Stats(ctx, environment.ID, anthropic.BetaEnvironmentWorkStatsParams{})).Depth)
	for work := range strict.Each(queue.ListAutoPaging(ctx, environment.ID, anthropic.BetaEnvironmentWorkListParams{})) {
		fmt.Println("Work:", work.State)
	}
}

func inventory() {
	for agent := range strict.Each(beta.Agents.ListAutoPaging(ctx, anthropic.BetaAgentListParams{})) {
		fmt.Println("Agent:", agent.ID)
	}
	for environment := range strict.Each(beta.Environments.ListAutoPaging(ctx, anthropic.BetaEnvironmentListParams{})) {
		fmt.Println("Environment:", environment.ID)
	}
	notable := anthropic.BetaSessionEventListParams{
		Types:       []anthropic.BetaManagedAgentsSessionEventType{"session.error", "session.updated"},
		CreatedAtGt: anthropic.Time(time.Now().Add(-time.Hour)),
	}
	for session := range strict.Each(beta.Sessions.ListAutoPaging(ctx, anthropic.BetaSessionListParams{})) {
		for thread := range strict.Each(beta.Sessions.Threads.ListAutoPaging(ctx, session.ID, anthropic.BetaSessionThreadListParams{})) {
			fmt.Println("Thread:", thread.ID)
		}
		for event := range strict.Each(beta.Sessions.Events.ListAutoPaging(ctx, session.ID, anthropic.BetaSessionEventListParams{})) {
			fmt.Println("Event:", event.ID)
		}
		for event := range strict.Each(beta.Sessions.Events.ListAutoPaging(ctx, session.ID, notable)) {
			fmt.Println("Notable:", event.Type)
		}
	}
}
