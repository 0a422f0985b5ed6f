// Has an agent write an invoice, with a mounted file, a custom tool and commands that need approval.
//
//   mvn dependency:copy-dependencies
//   CUTTLE_URL=http://127.0.0.1:4747 CUTTLE_API_KEY=... java -cp 'target/dependency/*' Session.java

import static java.nio.charset.StandardCharsets.UTF_8;

import com.anthropic.client.okhttp.AnthropicOkHttpClient;
import com.anthropic.core.MultipartField;
import com.anthropic.errors.NotFoundException;
import com.anthropic.models.beta.agents.*;
import com.anthropic.models.beta.environments.EnvironmentCreateParams;
import com.anthropic.models.beta.files.*;
import com.anthropic.models.beta.sessions.*;
import com.anthropic.models.beta.sessions.events.*;
import java.io.*;

class Session {
  public static void main(String[] arguments) throws IOException {
    // The address and the key are all that is particular to Cuttle.
    var client = AnthropicOkHttpClient.builder()
        .baseUrl(System.getenv("CUTTLE_URL"))
        .apiKey(System.getenv("CUTTLE_API_KEY"))
        .responseValidation(true)
        .build();
    var beta = client.beta();

    var agent = beta.agents().create(AgentCreateParams.builder()
        .name("Clerk")
        .model(BetaManagedAgentsModel.of("claude-sonnet-5-6"))
        .addTool(BetaManagedAgentsAgentToolset20260401Params.builder()
            .defaultConfig(BetaManagedAgentsAgentToolsetDefaultConfigParams.builder()
                .permissionPolicy(BetaManagedAgentsAlwaysAskPolicy.builder().build())
                .build())
            .build())
        .addTool(BetaManagedAgentsCustomToolParams.builder()
            .name("get_price")
            .description("Gives a teapot's price.")
            .inputSchema(BetaManagedAgentsCustomToolInputSchema.builder().build())
            .build())
        .build());
    var environment = beta.environments().create(EnvironmentCreateParams.builder().name("Office").build());
    var order = beta.files().upload(FileUploadParams.builder()
        .file(MultipartField.<InputStream>builder()
            .value(new ByteArrayInputStream("3 teapots".getBytes(UTF_8)))
            .filename("order.txt")
            .build())
        .build());
    var session = beta.sessions().create(SessionCreateParams.builder()
        .agent(agent.id())
        .environmentId(environment.id())
        .addResource(BetaManagedAgentsFileResourceParams.builder().fileId(order.id()).mountPath("/order.txt").build())
        .build());
    System.out.println("Session: " + session.id());

    // Open the stream first, so that it misses nothing.
    var events = beta.sessions().events();
    var withPreviews = EventStreamParams.builder().addEventDelta(BetaManagedAgentsDeltaType.AGENT_MESSAGE).build();
    try (var stream = events.streamStreaming(session.id(), withPreviews)) {
      var task = BetaManagedAgentsUserMessageEventParams.builder()
          .addTextContent("Write an invoice for /mnt/session/uploads/order.txt to /mnt/session/outputs/invoice.txt.")
          .build();
      events.send(session.id(), EventSendParams.builder().addEvent(task).build());
      for (var streamed = stream.stream().iterator(); streamed.hasNext(); ) {
        var event = streamed.next();
        System.out.println("Streamed: " + event.type());
        if (event.isAgentToolUse() && needsApproval(event.asAgentToolUse())) {
          var approval = BetaManagedAgentsUserToolConfirmationEventParams.builder()
              .toolUseId(event.asAgentToolUse().id())
              .result(BetaManagedAgentsUserToolConfirmationEventParams.Result.ALLOW)
              .build();
          events.send(session.id(), EventSendParams.builder().addEvent(approval).build());
        } else if (event.isAgentCustomToolUse()) {
          var price = BetaManagedAgentsUserCustomToolResultEventParams.builder()
              .customToolUseId(event.asAgentCustomToolUse().id())
              .addTextContent("12 euros")
              .build();
          events.send(session.id(), EventSendParams.builder().addEvent(price).build());
        } else if (event.isSessionStatusIdle() && !event.asSessionStatusIdle().stopReason().isRequiresAction()) {
          break;
        }
      }
    }

    // The loop fetches each page when it needs it.
    for (var event : events.list(session.id(), EventListParams.builder().limit(5).build()).autoPager()) {
      System.out.println("Listed: " + event.type());
    }

    for (var file : beta.files().list(FileListParams.builder().scopeId(session.id()).build()).autoPager()) {
      if (!file.downloadable().orElse(false)) continue;
      try (var download = beta.files().download(file.id())) {
        System.out.println("Delivered: " + file.filename() + " " + new String(download.body().readAllBytes(), UTF_8));
      }
    }

    try {
      beta.sessions().retrieve("sesn_missing");
    } catch (NotFoundException error) {
      System.out.println("Refused: " + error.statusCode() + " " + error.type().orElseThrow());
    }
    client.close();
  }

  static boolean needsApproval(BetaManagedAgentsAgentToolUseEvent call) {
    return call.evaluatedPermission().filter(BetaManagedAgentsAgentEvaluatedPermission.ASK::equals).isPresent();
  }
}
