//! kiddo's recommended tree behind a C interface, a whole batch to a call.

use kiddo::{ImmutableKdTree, SquaredEuclidean};
use std::num::NonZero;
use std::slice::{from_raw_parts, from_raw_parts_mut};

/// kiddo fixes the type and the dimension at compile time, so each pair gets its own functions.
macro_rules! export {
    ($name:ident, $float:ty, $dims:literal) => {
        mod $name {
            use super::*;
            type Tree = ImmutableKdTree<$float, $dims>;

            #[unsafe(export_name = concat!("build_", stringify!($name)))]
            unsafe extern "C" fn build(points: *const [$float; $dims], n: usize) -> Box<Tree> {
                Box::new(Tree::new_from_slice(unsafe { from_raw_parts(points, n) }).unwrap())
            }

            #[unsafe(export_name = concat!("free_", stringify!($name)))]
            extern "C" fn free(_tree: Box<Tree>) {}

            #[unsafe(export_name = concat!("query_", stringify!($name)))]
            unsafe extern "C" fn query(
                tree: &Tree,
                queries: *const [$float; $dims],
                n: usize,
                k: NonZero<usize>,
                squares: *mut $float,
                rows: *mut u32,
            ) {
                let squares = unsafe { from_raw_parts_mut(squares, n * k.get()) };
                let rows = unsafe { from_raw_parts_mut(rows, n * k.get()) };
                let mut scratch = tree.create_scratch::<SquaredEuclidean<$float>>();
                for (i, point) in unsafe { from_raw_parts(queries, n) }.iter().enumerate() {
                    let query = tree.query(point);
                    if k.get() == 1 {
                        let nearest = query.nearest_one::<SquaredEuclidean<$float>>();
                        let found = nearest.with_scratch(&mut scratch).execute();
                        (squares[i], rows[i]) = (found.distance, found.item);
                    } else {
                        let nearest = query.nearest_n::<SquaredEuclidean<$float>>(k);
                        let all = nearest.with_scratch(&mut scratch).execute();
                        for (at, found) in (i * k.get()..).zip(all) {
                            (squares[at], rows[at]) = (found.distance, found.item);
                        }
                    }
                }
            }
        }
    };
}

export!(float32_2, f32, 2);
export!(float32_3, f32, 3);
export!(float64_2, f64, 2);
export!(float64_3, f64, 3);
