// An ACP client for omp, built on the protocol's SDK.

import { client, methods, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";

export async function startEditor(testEnv) {
	const omp = Bun.spawn([...testEnv.omp, "acp"], { cwd: testEnv.cwd, env: testEnv.env, stdin: "pipe", stdout: "pipe" });
	testEnv.trackProcess(omp);
	const updates = [];
	const ompInput = new WritableStream({ write: chunk => omp.stdin.write(chunk) && omp.stdin.flush() });
	const { agent } = client({ name: "editor" })
		.onNotification(methods.client.session.update, ({ params }) => void updates.push(params))
		.connect(ndJsonStream(ompInput, omp.stdout));
	await agent.request(methods.agent.initialize, { protocolVersion: PROTOCOL_VERSION, clientCapabilities: {} });
	return async function openSession() {
		const { sessionId } = await agent.request(methods.agent.session.new, { cwd: testEnv.cwd, mcpServers: [] });
		const listUpdates = () => updates.filter(update => update.sessionId === sessionId);
		return {
			shown: () =>
				listUpdates()
					.map(({ update }) => update.content?.text ?? "")
					.join("\n"),
			prompt: text => agent.request(methods.agent.session.prompt, { sessionId, prompt: [{ type: "text", text }] }),
			cancel: () => agent.notify(methods.agent.session.cancel, { sessionId }),
		};
	};
}
