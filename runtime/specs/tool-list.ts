// The tools that there are now: the built-in ones, and those of the user's specs. Ask again for each use.
import commands from "../../generated/commands.json";
import { tools } from "../../generated/registry";
import type { Tool } from "../contract";
import type { Listing, ToolCommand } from "./entries";
import { userSpecs } from "./user-specs";

export const currentTools = (): readonly Tool[] => [...tools, ...userSpecs().tools.map(({ tool }) => tool)];

export const currentCommands = (): readonly ToolCommand[] => [
  ...commands,
  ...userSpecs().tools.map(({ command }) => command),
];

export async function currentListings(): Promise<readonly Pick<Listing, "name" | "description">[]> {
  const manifest = (await import("../../generated/manifest.json")).default;
  return [...manifest.tools, ...userSpecs().tools.map(({ listing }) => listing)];
}
