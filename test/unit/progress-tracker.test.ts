import { afterEach, expect, test, vi } from "vitest";
import { ProgressTracker } from "../../extension/agent/progress-tracker";
import { ProgressSubscription } from "../../extension/omp/progress-events";

afterEach(() => vi.useRealTimers());

function createTracker() {
	vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
	const reports = [];
	const tracker = new ProgressTracker({ ctx: { setTimeout, clearTimer: clearTimeout } }, report =>
		reports.push(report),
	);
	const call = { toolCallId: "1", toolName: "bash" };
	const startCall = command => tracker.handleEvent({ type: "tool_execution_start", ...call, args: { command } });
	const endCall = isError => tracker.handleEvent({ type: "tool_execution_end", ...call, isError });
	return { tracker, reports, startCall, endCall };
}

test("a burst of events is reported at its start, and once more with its last step", () => {
	const { tracker, reports, startCall, endCall } = createTracker();
	for (let index = 0; index < 100; index++) tracker.handleEvent({ type: "message_update" });
	startCall("ls");
	endCall(false);
	startCall("make");
	vi.runAllTimers();
	expect(reports.map(({ step }) => step)).toEqual([{ kind: "response" }, { kind: "tool", text: "bash (make)" }]);
});

test("each change of the failure count is reported at once", () => {
	const { tracker, reports, startCall, endCall } = createTracker();
	tracker.handleEvent({ type: "message_update" });
	for (const isError of [true, true, false]) {
		startCall("make");
		endCall(isError);
	}
	expect(reports.map(({ failures }) => failures?.count)).toEqual([undefined, 1, 2, undefined]);
});

test("the end of a run reports the last step, and leaves no timer", () => {
	const { tracker, reports, startCall, endCall } = createTracker();
	startCall("ls");
	endCall(false);
	tracker.reset();
	expect(reports.map(({ step }) => step.kind)).toEqual(["tool", "response"]);
	expect(vi.getTimerCount()).toBe(0);
});

test("handlers replace the session's listener once a run bypasses the session", () => {
	const [listeners, handledTypes] = [new Set(), []];
	const session = { subscribe: listener => listeners.add(listener) && (() => listeners.delete(listener)) };
	const host = {
		pi: { on: type => handledTypes.push(type) },
		ctx: { agent: { id: "main" } },
		modules: { agents: { AgentRegistry: { global: () => ({ get: () => ({ session }) }) } } },
	};
	const subscription = new ProgressSubscription(host, () => {});
	for (const listener of listeners) listener({ type: "agent_start" });
	subscription.handleRunStart();
	expect([listeners.size, handledTypes]).toEqual([1, []]);

	subscription.handleRunStart();
	subscription.handleRunStart();
	expect(listeners.size).toBe(0);
	expect(handledTypes.filter(type => type === "message_update")).toHaveLength(1);
});
