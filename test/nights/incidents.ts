// The events that can affect the machine, the provider or one session during a simulated night.

import { getWait, isPause } from "../../episode/transition";
import { hasOfferedPrompt } from "../../session/selectors";
import { SECOND } from "../../time";
import { START_TIME } from "./clock";
import { SONNET } from "./provider";

function addDeferral(omp, ms) {
	omp.checker.allowDelay(ms);
	omp.world.clock.scheduleAfter(ms, () => omp.scheduleTick(SECOND));
}

function restartOmp(omp, ms, restoreMode) {
	if (!omp.runtime) return;
	omp.kill();
	omp.world.clock.scheduleAfter(ms, () => omp.open(restoreMode));
}

function cancelWork(omp, sendCancel) {
	if (!omp.isPending) return;
	omp.checker.work = "cancelled";
	sendCancel();
}

export function submitTypedPrompt(omp) {
	if (omp.run || !omp.runtime) return;
	omp.checker.onWorkStarted();
	omp.startRun("user");
}

function submitPrompt(omp, type) {
	if (!omp.runtime) return;
	// A sent prompt lifts a pause.
	const block = getWait(omp.runtime.state.episode.phase)?.block;
	if (type === "send" && block && isPause(block)) omp.checker.hasRequestedResume = true;
	const { ledger } = omp.checker;
	const text = ledger.accept(type);
	omp.executeCommand({ type, text, isOmpIdle: !omp.run });
	// A prompt that is queued directly behind an offer becomes part of it.
	if (omp.runtime.state.prompts.some(prompt => prompt.text === text && prompt.isOffered)) ledger.onOffered([text]);
}

/** Submits four prompts while a run is under way. `ms` determines whether, and when, omp is killed among them. */
function submitBurst(omp, ms) {
	const { clock } = omp.world;
	submitTypedPrompt(omp);
	for (const [index, type] of ["queue", "send", "queue", "queue"].entries()) {
		clock.scheduleAfter(30 * index, () => submitPrompt(omp, type));
	}
	if (ms % 3 !== 0)
		clock.scheduleAfter(ms % SECOND, () => restartOmp(omp, ms, ms % 3 === 1 ? "ifNotDue" : "evenIfOverdue"));
}

export const SESSION_INCIDENTS = {
	suspend({ world: { clock, sessions } }, ms) {
		// A request in flight would not survive a suspend.
		if (sessions.some(({ run }) => run && !run.heldBy && !run.isInRetryDelay)) return;
		clock.suspendedUntil = clock.now + ms;
	},
	clockBack({ world }, ms) {
		world.clock.offset -= ms;
		world.clockErrorMs += ms;
		for (const omp of world.sessions) {
			// A key press whose timestamp is now in the future counts as just made.
			const isKeyRecent = omp.lastKeyAt > world.clock.wall - world.settings.idleSeconds * SECOND;
			if (isKeyRecent) addDeferral(omp, (world.settings.idleSeconds + 1) * SECOND);
			omp.isKeyBeforeRollback = omp.lastKeyAt !== undefined;
			if (omp.runtime) omp.runtime.dispatch({ type: "clockRolledBack", byMs: ms });
			else omp.checker.unobservedRollbackMs += ms;
		}
	},
	outage({ world: { provider, clock } }, ms) {
		provider.outages.push({ kind: "outage", until: clock.now + ms });
	},
	reportDown({ world: { provider, clock } }, ms) {
		provider.reportDownUntil = Math.max(provider.reportDownUntil, clock.now + ms);
	},
	newAccount({ world: { provider, night } }) {
		if (night.fault === "limit") provider.addAccount({});
	},
	cancel: omp => cancelWork(omp, () => omp.executeCommand({ type: "cancel" })),
	now(omp) {
		if (!omp.isPending && !hasOfferedPrompt(omp.runtime.state)) return;
		if (!omp.isPending) omp.checker.ledger.onOfferAccepted();
		omp.checker.hasRequestedResume = true;
		if (omp.isPending && omp.checker.work === "stopped") omp.checker.onWorkStarted();
		// The user accepts an offered prompt queue, which then runs without the work that preceded it.
		if (!omp.isPending && ["stopped", "cancelled"].includes(omp.checker.work)) omp.checker.work = "none";
		omp.executeCommand({ type: "resume", awaitsResponse: false });
	},
};

export const TERMINAL_INCIDENTS = {
	prompt: submitTypedPrompt,
	restart: (omp, ms) => restartOmp(omp, ms, "ifNotDue"),
	restartOverdue: (omp, ms) => restartOmp(omp, ms, "evenIfOverdue"),
	lostStart(omp) {
		omp.losesNextStart = true;
	},
	key(omp) {
		const { clock, settings } = omp.world;
		omp.lastKeyAt = clock.wall;
		omp.isKeyBeforeRollback = false;
		omp.checker.keyAt = clock.now;
		addDeferral(omp, settings.idleSeconds * SECOND);
	},
	editor(omp, ms) {
		omp.editorUntil = omp.world.clock.now + ms;
		addDeferral(omp, ms);
	},
	busy(omp, ms) {
		if (omp.run?.heldBy === "gate") return;
		omp.busyUntil = omp.world.clock.now + ms;
		addDeferral(omp, ms);
	},
	escape(omp) {
		if (!omp.run || !omp.isPending) return;
		cancelWork(omp, () => omp.pressEscape());
	},
	switchModel(omp) {
		if (omp.model === SONNET || omp.run?.heldBy === "gate") return;
		if (omp.world.night.fallback) omp.checker.allowDelay(120 * SECOND);
		omp.model = SONNET;
		omp.primaryFailure = undefined;
		omp.switchedAt = omp.world.clock.now;
	},
	queue: omp => submitPrompt(omp, "queue"),
	send: omp => submitPrompt(omp, "send"),
	burst: submitBurst,
	costCap(omp) {
		omp.hitsCostCap = true;
	},
	schedule(omp) {
		const { clock, night } = omp.world;
		const at = START_TIME + night.durationMs + 30 * SECOND;
		if (clock.now >= at || omp.run) return;
		omp.scheduledAt = [at + clock.offset];
		clock.scheduleAt(at, () => {
			if (omp.scheduledAt.splice(0).length > 0) submitTypedPrompt(omp);
			omp.scheduleTick(SECOND);
		});
	},
	background(omp) {
		if (omp.isPending && omp.runtime.state.episode.phase.kind !== "attempting") omp.startRun("background");
	},
};
