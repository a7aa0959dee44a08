#ifndef AUTOTUNE_SEARCH_GAUSSIAN_PROCESS_H_
#define AUTOTUNE_SEARCH_GAUSSIAN_PROCESS_H_

#include <Eigen/Core>

namespace autotune {

// Points has a row for each config, and a column for each knob, scaled to run from 0 to 1.
using Points = Eigen::MatrixXf;

// Models how alike the speeds of two configs are, as exp(-distance). Each knob adds to the distance
// once for differing at all, and once more in proportion to the difference. So a knob may turn out
// to be a choice, a size, or irrelevant.
struct Covariance {
  // At first every knob counts a little.
  explicit Covariance(Eigen::Index knobs);

  // Takes a few steps towards the weights under which these speeds are likeliest. `speeds` must
  // have mean 0 and deviation 1.
  void Fit(const Points& points, const Eigen::VectorXf& speeds);

  // Each knob has two weights. The last entry is the variance that the knobs do not explain.
  Eigen::VectorXd log_weights;
};

// Predicts the speeds of a fixed pool of configs. Adding a measurement takes time in proportion to
// the size of the pool times the number of earlier measurements.
class GaussianProcess {
 public:
  // `most_points` bounds what Add may be given in all.
  GaussianProcess(const Covariance& covariance, Points pool, Eigen::Index most_points);

  // Adds configs that have been measured, or are about to be.
  void Add(const Points& points);

  // Returns a score for each config of the pool: its expected speed plus that many deviations.
  // `speeds` belong to the first points added. The other points only lower the variance near them.
  Eigen::VectorXf UpperBounds(const Eigen::VectorXf& speeds, float deviations) const;

 private:
  Eigen::VectorXf Covariances(const Eigen::Ref<const Points>& points,
                              const Eigen::RowVectorXf& other) const;

  Eigen::VectorXf weights_;
  Points pool_;
  Eigen::Index count_ = 0;
  Points points_;
  // These are the Cholesky factor of the points' covariances, and the pool's divided by it.
  Eigen::MatrixXf factor_;
  Eigen::MatrixXf projections_;
  Eigen::VectorXf variances_;
};

}  // namespace autotune

#endif  // AUTOTUNE_SEARCH_GAUSSIAN_PROCESS_H_
