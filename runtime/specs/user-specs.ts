// The user's spec files: where they are, what they hold, and when that changes. Nothing heavy loads while there are none.
import type { Tool } from "../contract";
import type { Listing, ToolCommand } from "./entries";

export interface UserTool {
  readonly tool: Tool;
  readonly listing: Listing;
  readonly command: ToolCommand;
}

export interface UserSpecs {
  readonly tools: readonly UserTool[];
}

const current: UserSpecs = { tools: [] };

export const userSpecs = (): UserSpecs => current;
