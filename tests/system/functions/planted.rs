// SPDX-License-Identifier: MIT
// With `--cfg extra` its smallest function makes the whole about 0.1% longer.
use std::ptr::{read_volatile, write_volatile};

#[inline(never)]
fn heavy(sink: &mut u32, rounds: u32) {
    for _ in 0..rounds {
        unsafe { write_volatile(sink, read_volatile(sink).wrapping_mul(3).wrapping_add(1)) }
    }
}

mod shop {
    #[inline(never)]
    pub fn checksum(sink: &mut u32, rounds: u32) {
        for round in 0..rounds {
            unsafe { super::write_volatile(sink, super::read_volatile(sink) ^ round) }
        }
    }
}

fn main() {
    let mut sink = 0;
    heavy(&mut sink, 1_000_000);
    shop::checksum(&mut sink, if cfg!(extra) { 21_700 } else { 20_000 });
}
