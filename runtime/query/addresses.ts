// SQLite's integers are signed, so a kernel address would sort below every other. In SQL it has its top bit cleared.
// That keeps order, sums, differences and masks right, since no address lies between the two halves.
import { toHex } from "../contract";

/** 0xff00000000000000 in SQL: the lowest kernel address with five levels of page tables. */
const KERNEL_START = 0x7fn << 56n;

/** Its own inverse: the values that kernel addresses displace take their place, so all 64 bits survive. */
function swapped(value: bigint): bigint {
  return (value & KERNEL_START) === KERNEL_START ? value ^ (1n << 63n) : value;
}

export const addressToSql = (address: bigint): bigint => BigInt.asIntN(64, swapped(address));

export const addressText = (value: bigint): string => toHex(BigInt.asUintN(64, swapped(value)));

export const isKernelAddress = (value: bigint): boolean => value >= KERNEL_START;

/** Such as a hash or a poisoned pointer. It is exact in SQL, but negative, and so out of order. */
export const isNonCanonical = (value: bigint): boolean => value < 0n;
