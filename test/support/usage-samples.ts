// Sample responses of each provider's usage endpoint, written to fit omp's parsers, and the windows expected to apply.
//
// `body` is the response to every request, unless a key of `routes` is part of its URL. `gating` has the expected window
// ids by model. `counting` has those for a pause, where they differ.

import { DAY, HOUR } from "../../time";

const SHORT_RESET_MS = Date.now() + 2 * HOUR;
const LONG_RESET_MS = Date.now() + 20 * DAY;
const [SHORT_RESET_ISO, LONG_RESET_ISO] = [SHORT_RESET_MS, LONG_RESET_MS].map(time => new Date(time).toISOString());
const [SHORT_RESET_SECONDS, LONG_RESET_SECONDS] = [SHORT_RESET_MS, LONG_RESET_MS].map(time => Math.floor(time / 1000));

const createOAuth = (accessToken = "token") => ({
	type: "oauth",
	accessToken,
	accountId: "a",
	email: "a@example.test",
});

function createClaudeSample(fablePercent) {
	const scope = { model: { display_name: "Fable" } };
	return {
		provider: "anthropic",
		credential: createOAuth(),
		body: {
			five_hour: { utilization: 12, resets_at: SHORT_RESET_ISO },
			seven_day: { utilization: 31, resets_at: LONG_RESET_ISO },
			seven_day_opus: { utilization: 100, resets_at: LONG_RESET_ISO },
			limits: [{ kind: "weekly_scoped", percent: fablePercent, resets_at: LONG_RESET_ISO, scope }],
			extra_usage: { is_enabled: true, monthly_limit: 100, used_credits: 100 },
		},
	};
}

const CLAUDE_SHARED = ["anthropic:5h", "anthropic:7d"];
const CODEX_WINDOW = { used_percent: 100, limit_window_seconds: 18_000, reset_at: SHORT_RESET_SECONDS };
const CODEX_SPEND_CONTROL = { reached: true, individual_limit: { used: 9, limit: 9, reset_at: LONG_RESET_SECONDS } };

const KIMI_BODY = {
	usage: { limit: 100, used: 30, resetTime: LONG_RESET_ISO },
	limits: [
		{
			window: { duration: 300, timeUnit: "TIME_UNIT_MINUTE" },
			detail: { limit: 100, used: 100, resetTime: SHORT_RESET_ISO },
		},
	],
	usages: { limit_month_total: { used_ratio: 1, reset_time: LONG_RESET_ISO } },
};

const GLM_BODY = {
	success: true,
	data: {
		limits: [
			{ type: "TOKENS_LIMIT", unit: 3, number: 5, percentage: 100, nextResetTime: SHORT_RESET_MS },
			{
				type: "TIME_LIMIT",
				unit: 5,
				percentage: 100,
				nextResetTime: LONG_RESET_MS,
				usageDetails: ["search-prime", "web-reader", "zread"].map(modelCode => ({ modelCode })),
			},
		],
	},
};

const createMiniMaxBucket = name => ({
	model_name: name,
	start_time: SHORT_RESET_MS - 5 * HOUR,
	end_time: SHORT_RESET_MS,
	current_interval_remaining_percent: 0,
});

const createXaiSample = onDemandUsed => ({
	provider: "xai-oauth",
	credential: createOAuth(),
	body: {
		config: {
			currentPeriod: { type: "WEEKLY", start: new Date().toISOString(), end: LONG_RESET_ISO },
			creditUsagePercent: 100,
			productUsage: [{ product: "Api", usagePercent: 100 }],
			onDemandCap: { val: 50 },
			onDemandUsed: { val: onDemandUsed },
		},
	},
});

export const USAGE_SAMPLES = {
	"Alibaba Token Plan": {
		provider: "alibaba-token-plan",
		credential: { type: "api_key", apiKey: JSON.stringify({ token: "sk-sample", cookie: "session=sample" }) },
		routes: { "/user/info.json": { data: { secToken: "sample" } } },
		body: { data: { per5HourPercentage: 1, per5HourResetTime: SHORT_RESET_MS, per1WeekPercentage: 0.3 } },
		gating: { "qwen3-max": ["credits:5h", "credits:7d"] },
	},
	"Claude, with the Fable cap exhausted": {
		...createClaudeSample(100),
		gating: {
			"claude-sonnet-4-5": CLAUDE_SHARED,
			"claude-opus-4-5": [...CLAUDE_SHARED, "anthropic:7d:opus"],
			"claude-fable-5": [...CLAUDE_SHARED, "anthropic:7d:fable"],
			"claude-mythos-5": [...CLAUDE_SHARED, "anthropic:7d:fable"],
		},
	},
	"Claude, with the Fable cap at 95%": {
		...createClaudeSample(95),
		gating: { "claude-fable-5": CLAUDE_SHARED },
		counting: { "claude-fable-5": [...CLAUDE_SHARED, "anthropic:7d:fable"] },
	},
	"Charm Hyper, which has only a balance": { provider: "charm-hyper", body: { balance: 0 }, gating: { model: [] } },
	ClinePass: {
		provider: "cline-pass",
		body: { limits: ["five_hour", "monthly"].map(type => ({ type, percentUsed: 100, resetsAt: SHORT_RESET_ISO })) },
		gating: { model: ["cline-pass:5h", "cline-pass:30d"] },
	},
	"Codex, with plan windows and a spend cap": {
		provider: "openai-codex",
		credential: createOAuth(),
		body: {
			rate_limit: { allowed: false, limit_reached: true, primary_window: CODEX_WINDOW },
			additional_rate_limits: [{ limit_name: "GPT-5.3-Codex-Spark", rate_limit: { primary_window: CODEX_WINDOW } }],
			spend_control: CODEX_SPEND_CONTROL,
		},
		gating: { "gpt-6.1-sol": ["openai-codex:primary"], "gpt-5.3-codex-spark": ["openai-codex:spark:primary"] },
	},
	"Codex, with only a spend cap": {
		provider: "openai-codex",
		credential: createOAuth(),
		body: { spend_control: CODEX_SPEND_CONTROL },
		gating: { "gpt-6.1-sol": ["openai-codex:spend-cap"] },
	},
	"Command Code": {
		provider: "commandcode",
		routes: { "/whoami": { user: { id: "a" } } },
		body: { credits: { monthlyCredits: 0 }, windowLimits: { fiveHour: { used: 9, cap: 9, resetAt: SHORT_RESET_MS } } },
		gating: { model: ["commandcode:5h"] },
	},
	Copilot: {
		provider: "github-copilot",
		credential: createOAuth(),
		body: {
			copilot_plan: "individual",
			quota_reset_date: LONG_RESET_ISO,
			quota_snapshots: {
				premium_interactions: { entitlement: 300, remaining: 0, percent_remaining: 0, unlimited: false },
				chat: { entitlement: 0, remaining: 0, percent_remaining: 100, unlimited: true },
			},
		},
		gating: { "claude-sonnet-4.5": ["copilot:premium"] },
	},
	"Cursor, with an exhausted on-demand row": {
		provider: "cursor",
		credential: createOAuth(`header.${Buffer.from('{"sub":"auth|a"}').toString("base64url")}.signature`),
		routes: {
			"/usage-summary": {
				billingCycleEnd: LONG_RESET_ISO,
				individualUsage: { plan: { autoPercentUsed: 20, apiPercentUsed: 100 }, onDemand: { used: 9, limit: 9 } },
			},
		},
		body: {},
		gating: { "composer-2": ["cursor:usd:individual-auto"], "claude-4.5-sonnet": ["cursor:usd:individual-api"] },
	},
	Devin: {
		provider: "devin",
		body: {
			userStatus: {
				planStatus: {
					planInfo: { monthlyPromptCredits: 500 },
					usedPromptCredits: 500,
					dailyQuotaResetAtUnix: BigInt(SHORT_RESET_SECONDS),
				},
			},
		},
		gating: { model: ["devin:quota:daily"] },
	},
	"Fireworks Nexus": {
		provider: "fireworks-nexus",
		credential: { ...createOAuth(), accountId: "accounts/a/users/a" },
		body: { rollingWindow: { usedPercent: 100, endTime: SHORT_RESET_ISO }, monthly: { usedPercent: 31 } },
		gating: { model: ["fireworks-nexus:5h", "fireworks-nexus:monthly"] },
	},
	"Google AI Ultra": {
		provider: "google-ai-ultra",
		credential: createOAuth(),
		body: { remainingPercentage: 0, resetTime: LONG_RESET_ISO },
		gating: { model: ["monthly"] },
	},
	Kimi: { provider: "kimi-code", body: KIMI_BODY, gating: { model: ["kimi-code:0", "kimi-code:1"] } },
	"Kimi, global": {
		provider: "kimi-code-global",
		body: KIMI_BODY,
		gating: { model: ["kimi-code-global:0", "kimi-code-global:1"] },
	},
	"Kiro, whose rows omp sums into one": {
		provider: "kiro",
		credential: { ...createOAuth(), region: "us-east-1" },
		body: {
			nextDateReset: LONG_RESET_SECONDS,
			usageBreakdownList: [
				{
					resourceType: "CREDIT",
					currentUsage: 50,
					usageLimit: 50,
					bonuses: [{ status: "ACTIVE", currentUsage: 0, usageLimit: 50 }],
				},
			],
		},
		gating: { model: ["kiro:effective-credits"] },
	},
	LiteLLM: {
		provider: "litellm",
		body: { spend: 9, max_budget: 9, budget_duration: "1d", budget_reset_at: SHORT_RESET_ISO },
		gating: { model: ["litellm:user:budget"] },
	},
	MiniMax: {
		provider: "minimax-code",
		body: { base_resp: { status_code: 0 }, model_remains: ["general", "video"].map(createMiniMaxBucket) },
		gating: { "MiniMax-M2": ["general:5h"] },
	},
	"Muse Code": {
		provider: "muse-code",
		credential: createOAuth(JSON.stringify({ oauthAccessToken: "token", apiKey: "key" })),
		body: {
			subs_tier_name: "Power",
			subs_usage: { window: { used_percent: 100, window_duration_mins: 300 }, weekly: { used_percent: 31 } },
		},
		gating: { model: ["300m", "1w"] },
	},
	Neuralwatt: {
		provider: "neuralwatt",
		body: {
			subscription: { kwh_used: 9, kwh_included: 9, kwh_reset_date: LONG_RESET_ISO },
			balance: { credits_remaining_usd: 0 },
		},
		gating: { model: ["neuralwatt:subscription"] },
	},
	"Ollama, which has no quota": { provider: "ollama", gating: { model: [] } },
	"Ollama Cloud, which reports no quota": { provider: "ollama-cloud", gating: { model: [] } },
	"OpenCode Go": {
		provider: "opencode-go",
		body: {
			usage: Object.fromEntries(
				["rolling", "weekly", "monthly"].map(key => [key, { percent: 50, status: "ok", resetsAt: LONG_RESET_ISO }]),
			),
		},
		gating: { model: ["rolling-5h", "weekly"] },
	},
	"Stencil, with an exhausted media budget": {
		provider: "stencil",
		body: { windows: { rolling5h: { usedFraction: 0.1 }, media30d: { usedFraction: 1, resetsAt: LONG_RESET_MS } } },
		gating: { model: ["stencil:5h"] },
	},
	Synthetic: {
		provider: "synthetic",
		body: { planWeeklyLimit: { percentRemaining: 0, nextRegenAt: SHORT_RESET_ISO } },
		gating: { model: ["synthetic:usd:7d"] },
	},
	Umans: {
		provider: "umans",
		body: {
			limits: { requests: { limit: 200 }, concurrency: { limit: 4 } },
			usage: { requests_in_window: 200, concurrent_sessions: 4 },
		},
		gating: { model: ["umans:requests"] },
	},
	Venice: {
		provider: "venice",
		body: { data: { accessPermitted: false, balances: { USD: 0, DIEM: 0 }, nextEpochBegins: SHORT_RESET_ISO } },
		gating: { model: ["venice:diem-credits:epoch"] },
	},
	"xAI, with on-demand credit left": { ...createXaiSample(10), gating: { model: [] } },
	"xAI, with on-demand credit exhausted": { ...createXaiSample(50), gating: { model: ["xai-oauth:credits:1w"] } },
	"Z.AI": { provider: "zai", body: GLM_BODY, gating: { model: ["zai:tokens:5h"] } },
	Zhipu: { provider: "zhipu-coding-plan", body: GLM_BODY, gating: { model: ["zhipu-coding-plan:tokens:5h"] } },
};
