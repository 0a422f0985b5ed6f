// Which system a sandbox gets. A session's is chosen once, as it is made, and then stays in its recipe.

import { type Recipe, traitsOf } from '../../../session/held-hand.js';
import type { CloudConfig } from '../../../wire/environments.js';
import { messageOf, quote } from '../../../wire/errors.js';
import { HOST_SYSTEM, STANDARD_SYSTEM, systemName } from '../../../wire/systems.js';
import { ownIdRange } from '../systems/ids.js';
import type { System, Systems } from '../systems/systems.js';

/** With no `system`, it is the host's. */
export interface ChosenSystem {
  system?: System;
  /** Set if it is not the one that the recipe names. */
  warning?: string;
}

export class SystemChoice {
  private trial: Promise<void> | undefined;
  private cannotMount: string | undefined;

  /** `tryOut` rejects if this machine cannot make a sandbox from a system. */
  constructor(
    private readonly systems: Systems,
    private readonly tryOut: (system: System) => Promise<void>,
  ) {}

  refusalOf({ image, packages }: CloudConfig): string | undefined {
    const needsApt = packages.apt.length > 0;
    if (image === HOST_SYSTEM)
      return needsApt
        ? `config.packages.apt: The system ${HOST_SYSTEM} is read-only. Leave out config.image.`
        : undefined;
    if (!image && !needsApt) return undefined;
    const found = this.find(image ?? STANDARD_SYSTEM);
    if (typeof found === 'string') return `${image ? 'config.image' : 'config.packages.apt'}: ${found}`;
    if (needsApt && !found.programs.includes('apt-get'))
      return `config.packages.apt: The system ${systemName(found.id)} has no apt.`;
    return undefined;
  }

  /** What a new hand is to keep. A system that was asked for and is not here is kept by its name, for when it is. */
  async forNewHand({ image, packages }: CloudConfig): Promise<string> {
    if (image === HOST_SYSTEM) return HOST_SYSTEM;
    const found = await this.findTried(image ?? STANDARD_SYSTEM);
    if (typeof found !== 'string') return found.id;
    return image ?? (packages.apt.length > 0 ? STANDARD_SYSTEM : HOST_SYSTEM);
  }

  /** Why new sessions get the host's system by default, if they do. */
  async whyHost(): Promise<string | undefined> {
    const found = await this.findTried(STANDARD_SYSTEM);
    return typeof found === 'string' ? found : undefined;
  }

  /** Throws if there is nothing that the recipe can run on. */
  of(recipe: Pick<Recipe, 'config' | 'system'>): ChosenSystem {
    const { image, packages } = traitsOf(recipe).sandbox ?? {};
    const needed = image ?? (packages?.apt.length ? STANDARD_SYSTEM : undefined);
    const wanted = recipe.system ?? needed ?? HOST_SYSTEM;
    if (wanted === HOST_SYSTEM) return {};
    const exact = this.find(wanted);
    if (typeof exact !== 'string') return { system: exact };
    // No node could be asked when the hand was made, and its environment leaves the choice open.
    if (wanted === STANDARD_SYSTEM && !needed) return {};
    const other = this.find(systemName(wanted));
    if (typeof other === 'string') throw new Error(`This session runs on the system ${wanted}. ${other}`);
    return {
      system: other,
      warning:
        `This session began on the system ${wanted}, which this server lacks, so it runs on ${other.id}. Its files and ` +
        'what it installed are kept, but the versions of other programs may differ. To bring the first one here, run ' +
        `\`cuttle rootfs --save ${wanted} FILE\` where it is, and \`cuttle rootfs --from FILE\` on this server.`,
    };
  }

  private async findTried(wanted: string): Promise<System | string> {
    const found = this.find(wanted);
    if (typeof found === 'string') return found;
    this.trial ??= this.tryOut(found).catch((error: unknown) => {
      this.cannotMount = messageOf(error);
    });
    await this.trial;
    return this.cannotMount ?? found;
  }

  /** The system, or why it cannot be used. */
  private find(wanted: string): System | string {
    try {
      const system = this.systems.find(wanted);
      if (!system) return this.notHere(wanted);
      const { uid, gid } = ownIdRange();
      if (system.owner.uid !== uid || system.owner.gid !== gid)
        return `The system ${wanted} was made for other ids than this user has. Make it again with \`cuttle rootfs\`.`;
      return this.cannotMount ?? system;
    } catch (error) {
      return `The system ${wanted} cannot be used. ${messageOf(error)}`;
    }
  }

  private notHere(wanted: string): string {
    if (wanted === STANDARD_SYSTEM)
      return `The system ${STANDARD_SYSTEM} is not built. As the server's user, run: cuttle rootfs`;
    const others = [HOST_SYSTEM, ...this.systems.names()].join(', ');
    return `This server has no system ${quote(wanted)}. It has: ${others}. To add an image, run: cuttle rootfs --from IMAGE --name NAME`;
  }
}
