// The session's end of the connection to one agent, main or sub: passes its events to the reducer, and answers its
// queries from the state.

import { createDeadlineBlock } from "../episode/budget";
import type { Block } from "../predicate";
import { isExemptFromReserve, isPastDeadline } from "../session/budget";
import { applyOverrides, hasEpisode } from "../session/selectors";
import type { AgentId } from "../session/state";
import { hasPauseSetting, type Settings } from "../settings";
import type { AdapterEvent, AgentConfig, NextRequest, SessionConnection } from "./agent/connection";
import type { SessionRuntime } from "./session-runtime";
import type { SettingsProvider } from "./settings-provider";
import type { UsageMonitor } from "./usage-monitor";

export interface ConnectionServices {
	runtime: SessionRuntime;
	settingsProvider: SettingsProvider;
	usageMonitor: UsageMonitor;
	/** Whether `up`, `work` or the task runner started this omp, so that it can get a deadline at any time. */
	isLaunched(): boolean;
	readDeadline(): number | undefined;
	logError(action: string, error: unknown): void;
}

export class AgentConnection implements SessionConnection {
	constructor(
		private readonly agent: AgentId,
		private readonly services: ConnectionServices,
	) {}

	getConfig(): AgentConfig {
		const { settings } = this.services.settingsProvider;
		return { message: settings.message, checksRequests: hasPauseSetting(settings) || this.services.isLaunched() };
	}

	emit(event: AdapterEvent): void {
		const { runtime, usageMonitor, logError } = this.services;
		const { agent } = this;
		if (event.type !== "responded") {
			runtime.dispatch({ type: "agent", agent, event });
			return;
		}
		runtime.dispatch({ type: "agent", agent, event: { type: "responseStarted" } });
		usageMonitor.observeResponse(event.response).catch(error => logError("read the usage headers", error));
	}

	isWaiting(): Promise<boolean> {
		return this.services.runtime.isWaiting(this.agent);
	}

	async shouldPause(request: NextRequest): Promise<boolean> {
		const { runtime } = this.services;
		const { agent } = this;
		const block = (await this.#findBudgetPause(request)) ?? (await this.#findOtherPause(request));
		if (!block) return false;
		runtime.dispatch({ type: "episode", agent, event: { type: "pause", block } });
		return hasEpisode(runtime.state, agent);
	}

	/** Undefined while auto-resume is off, and no setting can pause a request. */
	get #activeSettings(): Settings | undefined {
		const settings = applyOverrides(this.services.settingsProvider.settings, this.services.runtime.state);
		return settings.enabled || settings.isPauseEnforced ? settings : undefined;
	}

	/** Unlike the other pauses, these also apply to an attempt. */
	async #findBudgetPause({ target, isFirstOfRun }: NextRequest): Promise<Block | undefined> {
		const { runtime, usageMonitor, readDeadline } = this.services;
		const [deadline, now] = [readDeadline(), Date.now()];
		if (deadline && isPastDeadline(runtime.state, this.agent, deadline, now))
			return createDeadlineBlock(target, deadline, now);
		const reservePercent = this.#activeSettings?.weeklyReservePercent;
		if (!reservePercent || isExemptFromReserve(runtime.state, this.agent, isFirstOfRun)) return undefined;
		return usageMonitor.findReservePause(target, reservePercent);
	}

	async #findOtherPause(request: NextRequest): Promise<Block | undefined> {
		const { runtime, usageMonitor } = this.services;
		const settings = this.#activeSettings;
		if (!settings || hasEpisode(runtime.state, this.agent)) return undefined;
		return usageMonitor.findPause(request, settings, runtime.state.pauseOverrides);
	}
}
