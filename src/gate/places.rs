//! Where a command may write, and where its whole output is kept.

use std::path::{Path, PathBuf};

use super::Gate;
use crate::os::fs::{self, folder_named_by};

/// POSIX semaphores live here, and Python's multiprocessing needs them.
const SHARED_MEMORY: &str = "/dev/shm";

/// Each includes the one before.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Temp,
    Caches,
    Project,
}

/// A temp folder for this run alone, which whoever needs it makes. Dropping it removes it.
pub struct PrivateTemp(PathBuf);

fn usual_temp() -> PathBuf {
    let temp = folder_named_by("TMPDIR")
        .unwrap_or_else(|| if cfg!(windows) { std::env::temp_dir() } else { "/tmp".into() });
    fs::resolve(&temp).unwrap_or(temp)
}

impl PrivateTemp {
    pub fn outside(root: &Path) -> Self {
        let temp = usual_temp();
        let parent = if temp.starts_with(root) { fs::resolve("/tmp".as_ref()).unwrap_or(temp) } else { temp };
        Self(parent.join(format!("rsagent-{:016x}", crate::os::random())))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn clear(&self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

impl Drop for PrivateTemp {
    fn drop(&mut self) {
        self.clear();
    }
}

impl Gate {
    /// Where output that was too long for the model is kept whole. The model may read there unasked.
    pub fn output_folder(&self) -> &Path {
        self.output_folder.path()
    }

    /// The writable places for `line`, and the temp folder to name in `TMPDIR` if it is not the usual one. No
    /// temp folder is opened that holds one of the `closed` places.
    pub(super) fn writable_places(
        &self,
        line: &str,
        access: Access,
        mut closed: Vec<PathBuf>,
    ) -> (Vec<PathBuf>, Option<PathBuf>) {
        let (temp, root) = (usual_temp(), &self.settings.root);
        let (in_project, builds) = (access == Access::Project, access != Access::Temp);
        let mut places = vec![temp.clone()];
        places.extend(
            fs::resolve(SHARED_MEMORY.as_ref()).ok().filter(|place| builds && !root.starts_with(place)),
        );
        // Landlock cannot close a folder beneath an open one, so a temp folder around these stays closed.
        closed.extend(self.recorder.all_projects.clone().filter(|store| !store.starts_with(root)));
        if !in_project {
            closed.extend(self.folders().cloned());
        }
        places.retain(|place| {
            !closed.iter().any(|closed| closed.starts_with(place) || place.starts_with(closed))
        });
        let needs_own_temp =
            !places.contains(&temp) && fs::create_private_folder(self.private_temp.path()).is_ok();
        let private_temp = needs_own_temp.then(|| self.private_temp.path().to_owned());
        places.extend(private_temp.clone());
        if in_project {
            places.extend(self.folders().cloned().chain(self.git_folder()));
        }
        if builds {
            let allowed = self.settings.allow_write.iter();
            places.extend(allowed.filter(|place| in_project || !root.starts_with(place)).cloned());
            places.extend(super::caches::for_line(line).iter().filter_map(|place| fs::resolve(place).ok()));
        }
        (places, private_temp)
    }
}
