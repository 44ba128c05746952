// Lists each omp internal that the extension uses, under the feature that is lost on an omp that lacks it.
// test/e2e/capabilities.test.ts checks that the list is complete.

import { getAgentRegistry, getAgentSession } from "./agent-session";
import { type Host, runOrLogError } from "./host";

/** Each path starts at a key of `getRootObjects`. */
export const CAPABILITIES: Record<string, string[]> = {
	"waits in subagents, omp -p and ACP, and pauses": [
		"agents.AgentRegistry.global",
		"agentRegistry.get",
		"session.agent.addBeforeModelCall",
	],
	"ending the wait of a subagent whose worker thread has died": ["agentRegistry.onChange"],
	"low overhead for each streamed token": ["session.subscribe"],
	"compaction before a resume": [
		"session.getPendingColdCompaction",
		"session.queueDeferredMessage",
		"session.settleInFlightMessagePersistence",
		"session.sessionId",
		"session.agent.addBeforeModelCall",
		"session.agent.waitForIdle",
		"modelRegistry.getApiKey",
	],
	"waking omp's own wait early": ["session.abortRetry", "session.isRetrying", "session.isRetryRequestInFlight"],
	"returning to a fallback chain's first model": ["session.retry"],
	"an early reset of a fallback chain's first model": ["modelRegistry.clearSuppressedSelector"],
	"saving and cancelling messages queued in omp": ["session.getQueuedMessages", "session.clearQueue"],
	"detecting an abort between a rejection and its wait": ["session.titleGenerationSignal"],
	"distinguishing omp's own aborts from yours": [
		"session.isDisposed",
		"session.isCompacting",
		"session.isSessionTransitioning",
	],
	"deferring a resume while omp continues a run with background jobs": ["session.hasPostPromptWork"],
	"deferring to /schedule": ["session.scheduledPrompts.prompts", "session.scheduledPrompts.start"],
	"detecting the dialog about a saved reset": ["agentRegistry.awaits.onChange", "agentRegistry.awaits.blockedVia"],
	"showing a question's text": ["askTool.recoverAskHtml", "formParser.parseHtmlForm", "formData.blockText"],
	"answering a plan review": ["planFiles.resolvePlanFilePath"],
	"usage reports, and with them early resets": [
		"modelRegistry.authStorage.usage.reports",
		"modelRegistry.authStorage.usage.invalidate",
		"modelRegistry.authStorage.usage.providerFor",
		"modelRegistry.authStorage.oauth.accounts",
		"modelRegistry.getProviderBaseUrl",
		"claudeUsageProvider.supports",
		"ai.resolveUsedFraction",
		"ai.MEDIA_USAGE_TIER",
		"usageRegistry.defaultUsageProvider",
		"usageRegistry.defaultRankingStrategy",
	],
	"selecting a model's usage windows": [
		"claudeRankingStrategy.scopeLimits",
		"claudeRankingStrategy.scopeLimitsForReserve",
	],
	"utilization from response headers": ["claudeUsageProvider.parseRateLimitHeaders"],
	"detecting a new credential at once": [
		"modelRegistry.authStorage.limits.credentialBlocks",
		"modelRegistry.authStorage.credentials.poll",
		"modelRegistry.authStorage.credentials.list",
	],
	"detecting a logout": ["modelRegistry.hasConfiguredAuth"],
	"classifying errors by more than their HTTP status": [
		"errors.classifyMessage",
		"errors.is",
		"errors.isBillingCapUsageLimit",
		"errors.isRevokedOAuthBearerError",
		"errors.Flag",
	],
	"the retry delay that a rejection states": ["retryAfter.extractProviderRetryHint"],
	"settings from omp plugin config": ["plugins.getPluginSettings"],
	"detecting a failed write to the session file": ["session.sessionManager.flushSync"],
	"detecting changed settings": ["utils.getPluginsLockfile", "utils.getProjectPluginOverridesPath"],
	"settings from the environment": ["utils.filterChildShellEnv"],
	"distinguishing your environment from a .env after --cwd": ["dotenv.launchProjectDir"],
	"settings from ~/.omp/.env": ["utils.getConfigRootDir"],
	"settings from a repository": ["utils.isProjectTrusted"],
	"locks shared with other sessions, so a notification may repeat": ["utils.withFileLock", "utils.withFileLockSync"],
	"starting without loading omp's whole SDK": ["utils.VERSION", "utils.getAgentDir"],
	"checking omp's own settings": ["settings.settings", "registry.lookup", "setting.get", "setting.listen"],
	"reopening with up": ["flags.restartArgv", "session.extensionRunner.getFlags"],
	keepAwake: ["natives.PowerAssertion.start", "natives.PowerAssertion.prototype.stop"],
	"removing control characters from a printed response": ["utils.sanitizeText"],
	"notifications in the terminal": ["terminal.notifyTerminal"],
};

/** Returns omp's modules, and one instance of each class or interface whose members the extension uses. */
function getRootObjects(host: Host): object {
	const { modules, ctx } = host;
	return {
		...modules,
		agentRegistry: getAgentRegistry(host),
		session: getAgentSession(host),
		modelRegistry: ctx.modelRegistry,
		claudeUsageProvider: modules.usageRegistry?.defaultUsageProvider?.("anthropic"),
		claudeRankingStrategy: modules.usageRegistry?.defaultRankingStrategy?.("anthropic"),
		setting: modules.registry?.lookup?.("tools.approvalMode"),
	};
}

const resolvePath = (root: object, path: string): unknown =>
	path.split(".").reduce<unknown>((value, key) => (value as Record<string, unknown> | undefined)?.[key], root);

/** Returns a warning that names the lost features, or undefined if this omp has every internal. */
export function describeMissingCapabilities(host: Host): string | undefined {
	const root = getRootObjects(host);
	const isMissing = (path: string) => runOrLogError(host, `read ${path}`, () => resolvePath(root, path)) === undefined;
	const lostFeatures = Object.entries(CAPABILITIES).flatMap(([feature, paths]) =>
		paths.some(isMissing) ? feature : [],
	);
	if (lostFeatures.length === 0) return undefined;
	return `This omp has changed, and these are lost: ${lostFeatures.join("; ")}. The main session still resumes. Upgrade omp-auto-resume.`;
}
