//! Zeroed memory on huge pages, which spare a pass over the weights most of its TLB misses.

use std::ops::Range;

use bytemuck::Pod;
use memmap2::MmapMut;

use crate::Error;

/// Memory is mapped this much at a time. Parts that are never written cost nothing.
const SLAB_BYTES: usize = 64 << 20;
const CACHE_LINE: usize = 64;

#[derive(Default)]
pub struct Arena {
    slabs: Vec<MmapMut>,
    /// Bytes handed out of the last slab.
    used: usize,
}

/// A part of an arena, aligned to a cache line.
pub struct Region {
    slab: usize,
    bytes: Range<usize>,
}

impl Arena {
    pub fn allocate(&mut self, bytes: usize) -> Result<Region, Error> {
        if self
            .slabs
            .last()
            .is_none_or(|slab| self.used + bytes > slab.len())
        {
            let slab = MmapMut::map_anon(bytes.max(SLAB_BYTES)).map_err(|cause| {
                Error::Device(format!("cannot allocate {bytes} bytes: {cause}"))
            })?;
            // Only a hint: a kernel without huge pages refuses it, and all still works.
            #[cfg(target_os = "linux")]
            slab.advise(memmap2::Advice::HugePage).ok();
            self.slabs.push(slab);
            self.used = 0;
        }
        let region = Region {
            slab: self.slabs.len() - 1,
            bytes: self.used..self.used + bytes,
        };
        self.used += bytes.next_multiple_of(CACHE_LINE);
        Ok(region)
    }

    pub fn get<T: Pod>(&self, region: &Region) -> &[T] {
        bytemuck::cast_slice(&self.slabs[region.slab][region.bytes.clone()])
    }

    pub fn get_mut<T: Pod>(&mut self, region: &Region) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.slabs[region.slab][region.bytes.clone()])
    }
}
