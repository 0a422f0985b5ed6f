// Makes one of each other resource and reads it back, then reads every agent, environment and session.
// It runs as Session.java does.

import static java.nio.charset.StandardCharsets.UTF_8;

import com.anthropic.client.okhttp.AnthropicOkHttpClient;
import com.anthropic.core.MultipartField;
import com.anthropic.models.beta.agents.*;
import com.anthropic.models.beta.deployments.*;
import com.anthropic.models.beta.environments.*;
import com.anthropic.models.beta.files.FileUploadParams;
import com.anthropic.models.beta.memorystores.MemoryStoreCreateParams;
import com.anthropic.models.beta.memorystores.memories.*;
import com.anthropic.models.beta.sessions.events.*;
import com.anthropic.models.beta.skills.SkillCreateParams;
import com.anthropic.models.beta.vaults.VaultCreateParams;
import com.anthropic.models.beta.vaults.credentials.*;
import com.anthropic.services.blocking.BetaService;
import java.io.*;
import java.time.OffsetDateTime;

class Resources {
  public static void main(String[] arguments) {
    var client = AnthropicOkHttpClient.builder()
        .baseUrl(System.getenv("CUTTLE_URL"))
        .apiKey(System.getenv("CUTTLE_API_KEY"))
        .responseValidation(true)
        .build();
    files(client.beta());
    vaults(client.beta());
    memory(client.beta());
    skills(client.beta());
    deployments(client.beta());
    inventory(client.beta());
    client.close();
  }

  static void files(BetaService beta) {
    var named = beta.files().upload(FileUploadParams.builder().file(file("café.txt", "Menu")).build());
    System.out.println("File: " + named.filename());
    var unnamed = beta.files().upload(FileUploadParams.builder().file("Menu".getBytes(UTF_8)).build());
    System.out.println("Unnamed file: " + unnamed.sizeBytes());
  }

  static void vaults(BetaService beta) {
    var vault = beta.vaults().create(VaultCreateParams.builder().displayName("Shop").build());
    var auth = BetaManagedAgentsStaticBearerCreateParams.builder().mcpServerUrl("https://mcp.example.com/").token("a-token");
    beta.vaults().credentials().create(vault.id(), CredentialCreateParams.builder().auth(auth.build()).build());
    System.out.println("Vault: " + beta.vaults().retrieve(vault.id()).displayName());
    for (var credential : beta.vaults().credentials().list(vault.id()).autoPager()) {
      System.out.println("Credential: " + credential.auth().asStaticBearer().mcpServerUrl());
    }
  }

  static void memory(BetaService beta) {
    var stores = beta.memoryStores();
    var store = stores.create(MemoryStoreCreateParams.builder().name("Notes").build());
    var memory = stores.memories().create(store.id(), MemoryCreateParams.builder().path("/tea.md").content("Green").build());
    System.out.println("Memory store: " + stores.retrieve(store.id()).name());
    memory = stores.memories().retrieve(memory.id(), MemoryRetrieveParams.builder().memoryStoreId(store.id()).build());
    System.out.println("Memory: " + memory.content().orElseThrow());
    for (var version : stores.memoryVersions().list(store.id()).autoPager()) {
      System.out.println("Memory version: " + version.operation());
    }
  }

  static void skills(BetaService beta) {
    var instructions = file("brew/SKILL.md", "---\nname: brew\ndescription: Brews tea.\n---\n");
    var skill = beta.skills().create(SkillCreateParams.builder().addFile(instructions).build());
    for (var version : beta.skills().versions().list(beta.skills().retrieve(skill.id()).id()).autoPager()) {
      System.out.println("Skill version: " + version.name());
    }
  }

  static void deployments(BetaService beta) {
    var model = BetaManagedAgentsModel.of("claude-sonnet-5-6");
    var agent = beta.agents().create(AgentCreateParams.builder().name("Greeter").model(model).build());
    var environment = beta.environments().create(
        EnvironmentCreateParams.builder().name("Shop").config(BetaSelfHostedConfigParams.builder().build()).build());
    var deployment = beta.deployments().create(DeploymentCreateParams.builder()
        .name("Mornings")
        .agent(agent.id())
        .environmentId(environment.id())
        .schedule(BetaManagedAgentsScheduleParams.builder().expression("0 9 * * *").timezone("Europe/Oslo").build())
        .addInitialEvent(BetaManagedAgentsUserMessageEventParams.builder().addTextContent("Say hello.").build())
        .build());
    var run = beta.deploymentRuns().retrieve(beta.deployments().run(deployment.id()).id());
    System.out.println("Deployment: " + beta.deployments().archive(run.deploymentId()).name());
    System.out.println("Work queue: " + beta.environments().work().stats(environment.id()).depth());
    for (var work : beta.environments().work().list(environment.id()).autoPager()) {
      System.out.println("Work: " + work.state());
    }
  }

  static void inventory(BetaService beta) {
    for (var agent : beta.agents().list().autoPager()) {
      System.out.println("Agent: " + agent.id());
    }
    for (var environment : beta.environments().list().autoPager()) {
      System.out.println("Environment: " + environment.id());
    }
    var notable = EventListParams.builder()
        .addType(BetaManagedAgentsSessionEventType.SESSION_ERROR)
        .addType(BetaManagedAgentsSessionEventType.SESSION_UPDATED)
        .createdAtGt(OffsetDateTime.now().minusHours(1))
        .build();
    for (var session : beta.sessions().list().autoPager()) {
      for (var thread : beta.sessions().threads().list(session.id()).autoPager()) {
        System.out.println("Thread: " + thread.id());
      }
      for (var event : beta.sessions().events().list(session.id()).autoPager()) {
        System.out.println("Event: " + event.id());
      }
      for (var event : beta.sessions().events().list(session.id(), notable).autoPager()) {
        System.out.println("Notable: " + event.type());
      }
    }
  }

  static MultipartField<InputStream> file(String name, String text) {
    return MultipartField.<InputStream>builder().value(new ByteArrayInputStream(text.getBytes(UTF_8))).filename(name).build();
  }
}
