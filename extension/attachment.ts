// Attaches one run of the extension's factory to the agent that it was run for. The instance that it creates survives
// /reload, which runs the factory again, and a second copy of this extension leaves that instance alone.

import type {
	ExtensionAPI,
	ExtensionContext,
	InputEvent,
	InputEventResult,
	SessionModeState,
} from "@oh-my-pi/pi-coding-agent";
import type { RestoreMode } from "../episode/state";
import { checkOmpVersion } from "../install";
import { hasEpisode } from "../session/selectors";
import { MINUTE } from "../time";
import { AgentAdapter } from "./agent/adapter";
import { ChannelConnection } from "./agent/channel";
import { watchDialogs } from "./omp/agent-session";
import { unpauseGoal } from "./omp/goal";
import { getOmpVersion, type Host, logError, runOrLogError } from "./omp/host";
import type { HostModules } from "./omp/imports";
import { type ProgressEvent, ProgressSubscription } from "./omp/progress-events";
import { canRequestApproval, type PendingSettings, readPluginSettings, watchOmpSetting } from "./omp/settings";
import { SessionController } from "./session-controller";
import { getCompletions, runCommand } from "./ui/command";
import { showToast } from "./ui/toast";

/** What the extension keeps for one agent. */
interface Instance {
	host: Host;
	/** Undefined on an omp that is too old. */
	adapter?: AgentAdapter;
	/** Only a main agent has one. */
	controller?: SessionController;
	close(): Promise<void> | void;
	/** Runs during a /reload, and closes the instance if the extension is not loaded again. */
	reloadTimer?: Timer;
}

const RELOAD_TIMEOUT_MS = MINUTE;

// Keyed by omp's session manager, and global to the thread, so that another copy of this extension finds the first.
const INSTANCES_KEY = Symbol.for("omp-auto-resume.sessions");
const globals = globalThis as { [INSTANCES_KEY]?: WeakMap<object, Instance> };
globals[INSTANCES_KEY] ??= new WeakMap();
const instances = globals[INSTANCES_KEY];

function createSubagentInstance(host: Host): Instance {
	const connection = new ChannelConnection(
		host.ctx.agent,
		command => adapter.executeCommand(command),
		error => logError(host, "receive its main session's message", error),
	);
	const adapter = new AgentAdapter(host, connection);
	adapter.installGate();
	return { host, adapter, close: () => adapter.close() ?? connection.close() };
}

function createMainInstance(host: Host): Instance {
	const controller = new SessionController(host);
	const { adapter } = controller;
	const handleDialogChange = (isOpen: boolean) =>
		runOrLogError(host, "track a dialog", () =>
			adapter.dialogs.handleDialogChange(isOpen ? (adapter.runs.isAtLimit ? "redeem" : "dialog") : undefined),
		);
	const unsubscribers = [
		watchDialogs(host, handleDialogChange),
		watchOmpSetting(host, "tools.approvalMode", () => controller.render()),
	];
	const close = () => {
		for (const unsubscribe of unsubscribers) unsubscribe?.();
		return controller.close();
	};
	return { host, adapter, controller, close };
}

function getRestoreMode(pi: ExtensionAPI): RestoreMode {
	if (pi.getFlag("auto-resume-offer") === true) return "offerOnly";
	return pi.getFlag("auto-resume-overdue") === true ? "evenIfOverdue" : "ifNotDue";
}

export class Attachment {
	/** Undefined in a second copy of the extension, which only forwards `/auto-resume`. */
	#instance?: Instance;
	#hasApprovalHandlers = false;
	#progressSubscription?: ProgressSubscription;
	/** Started ahead of `session_start`, where each file read would delay omp. */
	readonly #pendingSettings: PendingSettings;
	readonly getCompletions = getCompletions;

	constructor(
		private readonly pi: ExtensionAPI,
		private readonly modules: HostModules,
	) {
		this.#pendingSettings = readPluginSettings(modules);
	}

	get adapter(): AgentAdapter | undefined {
		return this.#instance?.adapter;
	}

	get controller(): SessionController | undefined {
		return this.#instance?.controller;
	}

	async start(ctx: ExtensionContext): Promise<void> {
		const host = { pi: this.pi, ctx, modules: this.modules };
		const existing = instances.get(ctx.sessionManager);
		if (existing) return this.#reattach(existing, host);

		const versionError = checkOmpVersion(getOmpVersion(host));
		const isSubagent = ctx.agent?.kind === "sub";
		if (versionError && !isSubagent) showToast(host, versionError, "warning");
		const createInstance = isSubagent ? createSubagentInstance : createMainInstance;
		const instance = versionError ? { host, close() {} } : createInstance(host);
		instances.set(ctx.sessionManager, instance);
		this.#attach(instance);
		await this.controller?.start(this.#pendingSettings, getRestoreMode(this.pi));
	}

	async handleRunStart(): Promise<void> {
		this.#addApprovalHandlers();
		this.#progressSubscription?.handleRunStart();
		this.controller?.followSessionChange();
		this.adapter?.handleRunStart();
		await this.controller?.refreshSettings();
	}

	async handleModeChange({ loop }: SessionModeState): Promise<void> {
		this.adapter?.loop.handleModeChange(loop.status);
		const { controller } = this;
		// An attempt unpauses the goal of a wait. A turn that `up` has omp restore has no attempt.
		if (!controller || getRestoreMode(this.pi) !== "evenIfOverdue") return;
		if (!hasEpisode(controller.runtime.state, undefined)) await unpauseGoal(controller.host);
	}

	handleInput(event: InputEvent): InputEventResult | undefined {
		this.controller?.keyboard.recordSubmit();
		return this.controller?.commands.handleInput(event);
	}

	async runCommand(args: string, ctx: ExtensionContext): Promise<void> {
		const { controller, host } = instances.get(ctx.sessionManager) ?? {};
		if (controller) await runCommand(controller, args);
		else if (host) showToast(host, checkOmpVersion(getOmpVersion(host)) ?? "Use this in the main session.", "warning");
	}

	async stop(reason: string | undefined): Promise<void> {
		const instance = this.#instance;
		this.#instance = undefined;
		this.#progressSubscription?.close();
		if (!instance) return;
		const close = async () => {
			instances.delete(instance.host.ctx.sessionManager);
			await instance.close();
		};
		if (reason !== "reload") return close();
		instance.reloadTimer = setTimeout(
			() => close().catch(error => logError(instance.host, "close", error)),
			RELOAD_TIMEOUT_MS,
		).unref();
	}

	#attach(instance: Instance): void {
		this.#instance = instance;
		if (!instance.adapter) return;
		this.#progressSubscription = new ProgressSubscription(instance.host, event => this.#handleProgress(event));
	}

	#handleProgress(event: ProgressEvent): void {
		if (event.type === "tool_execution_start") {
			this.controller?.handleToolStart();
			this.adapter?.dialogs.handleToolStart(event);
		} else if (event.type === "tool_execution_end") this.adapter?.dialogs.close(event.toolCallId);
		this.adapter?.progress.handleEvent(event);
	}

	/** A handler for these events turns off omp's `task.speculativeLaunch`, so there is none while omp approves all. */
	#addApprovalHandlers(): void {
		if (this.#hasApprovalHandlers || !this.#instance || !canRequestApproval(this.#instance.host)) return;
		this.#hasApprovalHandlers = true;
		this.pi.on("tool_approval_requested", event => this.adapter?.dialogs.handleApprovalRequest(event));
		this.pi.on("tool_approval_resolved", event => this.adapter?.dialogs.handleApprovalEnd(event));
	}

	async #reattach(instance: Instance, host: Host): Promise<void> {
		if (!instance.reloadTimer) return;
		clearTimeout(instance.reloadTimer);
		instance.reloadTimer = undefined;
		Object.assign(instance.host, host);
		this.#attach(instance);
		await instance.controller?.handleReload(this.#pendingSettings);
	}
}
