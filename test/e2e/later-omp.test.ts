// A later omp may move or remove any internal that the extension uses.

import { expect } from "vitest";
import { HOUR } from "../../time";
import { expectSingleResume } from "../support/assertions";
import { scenario } from "../support/scenario";

async function expectResumeAndWarning(testEnv, extensionDirectory, lostFeature) {
	const { omp, reset: resetAt } = await testEnv.startBlockedSession(HOUR, {}, ["-e", extensionDirectory]);
	expect(omp.toasts.filter(text => text.includes("these are lost"))).toEqual([expect.stringContaining(lostFeature)]);
	expect(await omp.command("status")).toContain(lostFeature);
	testEnv.advanceClockTo(resetAt + 2000);
	await expectSingleResume(testEnv.api, omp, resetAt);
}

for (const [path, lostFeature] of [
	["pi-utils", "settings from the environment"],
	["pi-ai", "usage reports"],
	["pi-ai/usage/registry", "usage reports"],
	["pi-ai/error", "classifying errors"],
	["pi-ai/utils/retry-after", "the retry delay that a rejection states"],
	["pi-natives", "keepAwake"],
	["pi-coding-agent/registry/agent-registry", "waking omp's own wait"],
	["pi-coding-agent/config/settings", "omp's own settings"],
	["pi-coding-agent/config/registry", "omp's own settings"],
	["pi-coding-agent/extensibility/plugins", "omp plugin config"],
	["pi-coding-agent/cli/flag-tables", "reopening with up"],
	["pi-tui/driver/session", "notifications in the terminal"],
]) {
	scenario(`with ${path} moved, it resumes and names the lost feature`, { extension: null }, async testEnv => {
		const extensionDirectory = testEnv.copyExtension();
		const file = `${extensionDirectory}/extension/omp/${path.startsWith("pi-tui") ? "terminal" : "imports"}.ts`;
		testEnv.write(file, testEnv.read(file).replace(`"@oh-my-pi/${path}"`, `"@oh-my-pi/${path}/moved"`));
		await expectResumeAndWarning(testEnv, extensionDirectory, lostFeature);
	});
}

/** omp itself needs these members, so a proxy hides them from the extension only. */
const HIDE_MEMBER_SOURCE = `function hideMember(value, [first, ...rest]) {
	return new Proxy({ ...value }, {
		get(_, key) {
			const member = value[key];
			const isMethod = typeof member === "function" && key !== "AgentRegistry";
			if (key !== first) return isMethod ? member.bind(value) : member;
			if (rest.length === 0) return undefined;
			return isMethod ? (...args) => hideMember(member.apply(value, args), rest) : hideMember(member, rest);
		},
	});
}`;

for (const [name, lostFeature] of [
	["modules.agents.AgentRegistry.global.awaits", "the dialog about a saved reset"],
	["modules.agents.AgentRegistry.global.get.session.agent.addBeforeModelCall", "waits in subagents"],
	[
		"modules.agents.AgentRegistry.global.get.session.titleGenerationSignal",
		"an abort between a rejection and its wait",
	],
	["modules.agents.AgentRegistry.global.get.session.queueDeferredMessage", "compaction before a resume"],
	["ctx.modelRegistry.authStorage.usage", "usage reports"],
	["ctx.modelRegistry.authStorage.limits", "a new credential"],
]) {
	scenario(`with ${name} gone, it resumes and names the lost feature`, { extension: null }, async testEnv => {
		const extensionDirectory = testEnv.copyExtension();
		const [root, ...path] = name.split(".");
		const originalCode = { modules: "(pi, modules)", ctx: ".start(ctx)" }[root];
		const patchedCode = originalCode.replace(`${root})`, `hideMember(${root}, ${JSON.stringify(path)}))`);
		testEnv.write(
			`${extensionDirectory}/index.ts`,
			testEnv.read(`${extensionDirectory}/index.ts`).replace(originalCode, patchedCode) + HIDE_MEMBER_SOURCE,
		);
		await expectResumeAndWarning(testEnv, extensionDirectory, lostFeature);
	});
}
