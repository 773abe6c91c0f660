//! The checks that a quick launch skips, and the errors of all of them.

use super::{Kernel, Launch, NEVER_QUICK};
use crate::Error;
use crate::agents::Agent;
use crate::dispatch::arguments::Erased;
use crate::dispatch::{ArgumentLabel, Arguments, Grid, LaunchError};

impl Kernel {
    /// Makes every check of a launch on `gpu`.
    #[inline(always)]
    pub(crate) fn check_in_full<'a, A: Arguments>(
        &'a self,
        gpu: &Agent,
        max_kernarg_size: usize,
        grid: Grid,
        arguments: &'a A,
    ) -> Result<Launch<'a, A>, Error> {
        let refusal = |problem| self.refusal(gpu, problem);
        self.check_suits(gpu, max_kernarg_size, arguments).map_err(refusal)?;
        self.check(grid, arguments).map_err(refusal)
    }

    /// Checks the launch against its GPU and its queue. A quick launch can skip this: what the open
    /// epoch covers has passed on that GPU, and a kernel that fails the other checks never fits.
    #[inline]
    pub(crate) fn check_suits(
        &self,
        gpu: &Agent,
        max_kernarg_size: usize,
        arguments: &impl Arguments,
    ) -> Result<(), LaunchError> {
        if self.quick_size == NEVER_QUICK {
            self.check_runs()?;
        }
        let owner = self.module.agent();
        if owner != gpu {
            return Err(LaunchError::ForeignKernel { owner: owner.to_string() });
        }
        if self.kernargs.size > max_kernarg_size {
            let bytes = self.info().kernarg_size as usize;
            return Err(LaunchError::ArgumentsTooLarge { bytes, max: max_kernarg_size });
        }
        arguments.try_each(|index, argument| Self::check_reach(gpu, index, argument))?;
        let mut index = 0;
        arguments.try_each_declared(&mut |used| {
            if !used.block.is_reached_by(gpu) {
                let owner = used.block.gpu().to_string();
                return Err(LaunchError::ForeignDeclaredBuffer { index, owner });
            }
            index += 1;
            Ok(())
        })
    }

    #[inline]
    pub(crate) fn check_reach(
        gpu: &Agent,
        index: usize,
        argument: Erased<'_>,
    ) -> Result<(), LaunchError> {
        match argument {
            Erased::Buffer(used) if !used.block.is_reached_by(gpu) => {
                let owner = used.block.gpu().to_string();
                Err(LaunchError::ForeignBuffer { argument: ArgumentLabel::at(index), owner })
            }
            _ => Ok(()),
        }
    }

    /// The error for a refused launch. Checks know an argument by position, and this names it.
    #[cold]
    pub(crate) fn refusal(&self, gpu: &Agent, mut problem: LaunchError) -> Error {
        let info = self.info();
        if let Some(label) = problem.argument_mut()
            && let Some(argument) = info.explicit_arguments().nth(label.index)
        {
            (label.name, label.type_name) = (argument.name.clone(), argument.type_name.clone());
        }
        Error::Launch {
            kernel: info.name.clone(),
            agent: gpu.to_string(),
            problem: Box::new(problem),
        }
    }
}
