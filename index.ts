// The factory: wires omp's events to the rest, and decides nothing. Installing runs it too, so it only registers.

import type { ExtensionAPI } from "@oh-my-pi/pi-coding-agent";
import { importHostModules, importUnparsed } from "./extension/omp/imports";

/** Not an `import type`, which omp's loader would follow. */
type Loaded = typeof import("./extension/attachment");

/** omp reports a failure to load once a handler awaits it. Unhandled until then, it would end the process. */
const ignoreRejection = (): void => {};

// Not awaited, so that it loads beside the rest of omp's start. The first event that needs it waits for it.
const loading = Promise.all([importHostModules(), importUnparsed<Loaded>("extension/attachment.ts")]);
loading.catch(ignoreRejection);

/** omp runs this for each agent, again at each /reload, and once more for each extra way that it is installed. */
export default function autoResume(pi: ExtensionAPI): void {
	let attachment: InstanceType<Loaded["Attachment"]> | undefined;
	const attached = loading.then(([modules, loaded]) => {
		attachment = new loaded.Attachment(pi, modules);
		return attachment;
	});
	attached.catch(ignoreRejection);
	const adapter = () => attachment?.adapter;
	const controller = () => attachment?.controller;

	pi.registerFlag("no-auto-resume", { type: "boolean", description: "Do not resume after a limit or an outage" });
	pi.registerFlag("auto-resume-overdue", {
		type: "boolean",
		description: "Resume a saved wait whose reset passed while omp was closed",
	});
	pi.registerFlag("auto-resume-offer", {
		type: "boolean",
		description: "Only offer a saved wait, even if not yet due",
	});
	pi.registerCommand("auto-resume", {
		description: "Resume after a limit or an outage: status, now, cancel, on, off, log",
		getArgumentCompletions: prefix => attachment?.getCompletions(prefix) ?? null,
		handler: async (args, ctx) => (await attached).runCommand(args, ctx),
	});

	pi.on("session_start", async (_, ctx) => (await attached).start(ctx));
	pi.on("session_switch", () => controller()?.openSession());
	pi.on("session_branch", () => controller()?.openSession());
	pi.on("session_tree", () => controller()?.openSession());
	pi.on("session_clear", () => controller()?.handleClear());
	pi.on("session_before_shutdown", () => controller()?.expectExit("user"));
	pi.on("session_shutdown", ({ reason }) => attachment?.stop(reason));

	pi.on("input", event => attachment?.handleInput(event));
	pi.on("mode_changed", ({ state }) => attachment?.handleModeChange(state));
	pi.on("before_agent_start", async ({ prompt }) => {
		// omp reads its request gates when the run starts, and a changed setting can add ours.
		await controller()?.refreshSettings();
		return adapter()?.handlePrompt(prompt);
	});
	pi.on("agent_start", () => attachment?.handleRunStart());
	pi.on("turn_start", () => adapter()?.handleRequestStart());
	pi.on("after_provider_response", (event, { model }) => adapter()?.handleProviderResponse(event, model));
	pi.on("message_end", ({ message }) => adapter()?.handleMessageEnd(message));
	pi.on("retry_fallback_applied", () => adapter()?.runs.handleFallback());
	pi.on("auto_compaction_end", event => adapter()?.handleCompactionEnd(event));
	pi.on("auto_retry_start", ({ delayMs }) => adapter()?.handleRetryStart(delayMs));
	pi.on("auto_retry_end", event => adapter()?.handleRetryEnd(event));
	pi.on("session_stop", () => adapter()?.handleSessionStop());
	pi.on("agent_end", event => adapter()?.handleRunEnd(event));

	pi.on("plan_review_requested", () => adapter()?.dialogs.refresh());
	pi.on("plan_review_resolved", event => adapter()?.dialogs.handlePlanReviewEnd(event));
}
